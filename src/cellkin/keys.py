"""Names of the slots of a result. docs/result.md describes each."""

FORMAT_VERSION = 2

RUN = "cellkin"  # uns

SPECIES = "species"  # obs and var
CELL = "cell"
ALIGNMENT = "alignment"  # obs and obsm
CLUSTER = "cluster"
TOTAL = "cell_total"
OWN_OBS = (SPECIES, CELL, ALIGNMENT, CLUSTER, TOTAL)

GENE = "gene"
SYMBOL = "symbol"
WEIGHT = "weight"

STITCHED = "stitched"
CONNECTIVITIES = "connectivities"
DISTANCES = "distances"
WITHIN = "within_species"

HOMOLOGY = "homology"
CORRELATION = "correlation"

JOINT = "X_joint"
PROFILE = "null_profile"
NULL, INPUTS = "null", "inputs"  # in uns[RUN]
UMAP = "X_umap"
PROGRAMS = "X_programs"

IN_SAMPLE = "in_sample"  # obsm
PROJECTION = "projection"  # varm

CELLS = "cells"  # uns of projected cells: their labels in each other species
FAMILIARITY = "familiarity"

TRIKU = "triku"  # uns
TRIKU_COLUMNS = {  # in the table of `cellkin select`, and in var
    "selected": "highly_variable",
    "score": "triku_score",
    "corrected_distance": "triku_distance",
    "distance": "triku_distance_uncorrected",
    "rank": "triku_rank",
    "mean": "triku_mean",
    "p_value": "triku_p_value",
    "q_value": "triku_q_value",
}
