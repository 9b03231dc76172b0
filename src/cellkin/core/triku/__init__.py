"""triku: the genes whose expression is concentrated in similar cells. Start at distance.py."""
