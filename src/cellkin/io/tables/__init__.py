"""Text files, tables, and annotations of cells."""
