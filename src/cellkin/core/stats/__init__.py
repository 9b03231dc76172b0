"""Markers, the evidence for verdicts, and p-values."""
