"""Analyses of types and cells: scores, verdicts, families and transferred labels."""
