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
PROFILE = "null_profile"
NULL = "null"  # in uns[RUN]
UMAP = "X_umap"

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
