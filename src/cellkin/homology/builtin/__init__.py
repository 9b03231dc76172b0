"""The built-in protein search. docs/homology.md describes its steps."""
