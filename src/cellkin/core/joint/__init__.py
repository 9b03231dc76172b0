"""Step 6 of SAMap, and all else that puts every species together."""
