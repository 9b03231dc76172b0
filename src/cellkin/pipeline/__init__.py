"""A run: its inputs, tasks, cache and assembly. Start at run.py. The science is in core."""
