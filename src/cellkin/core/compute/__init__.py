"""Threads, sparse products, PCA, neighbours, clusters and UMAP. Nothing here knows of species."""
