"""Steps 1, 4, 5 and 7 of SAMap: what is learnt from two atlases. Start at loop.py."""
