"""Names of the slots of a result. docs/result.md describes each."""

FORMAT_VERSION = 1

RUN = "cellkin"  # uns

SPECIES = "species"  # obs and var
CELL = "cell"
ALIGNMENT = "alignment"  # obs and obsm
CLUSTER = "cluster"
OWN_OBS = (SPECIES, CELL, ALIGNMENT, CLUSTER)

GENE = "gene"
SYMBOL = "symbol"
WEIGHT = "weight"

GRAPH = "connectivities"
DISTANCES = "distances"
WITHIN = "within_species"

HOMOLOGY = "homology"
CORRELATION = "correlation"

JOINT = "X_joint"
UMAP = "X_umap"
