site_name: cellkin
theme: readthedocs
hooks: [scripts/docs_hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            heading_level: 3
            show_root_heading: false
            show_source: false
nav:
  - index.md
  - tutorial.md
  - scores.md
  - project.md
  - inputs.md
  - homology.md
  - triku.md
  - scale.md
  - method.md
  - result.md
  - moving.md
  - seurat.md
  - cli.md
  - api.md
  - benchmarks.md
  - architecture.md
