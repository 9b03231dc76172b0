"""From sequences to hits. Start at pairs.py."""
