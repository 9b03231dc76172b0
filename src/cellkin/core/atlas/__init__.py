"""Steps 2 and 3 of SAMap: what is learnt from one atlas. Start at prepare.py."""
