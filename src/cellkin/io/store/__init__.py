"""What cellkin writes: results and caches, whole or not at all."""
