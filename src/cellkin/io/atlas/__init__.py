"""From any atlas file to blocks of clean rows. Start at reading.py."""
