"""From files to links between the files' own names. Start at files.py."""
