"""The usual R alternative to SAMap: Seurat's CCA integration on one-to-one orthologs.

Usage: python run_seurat.py CASE RESULT.h5ad     (needs Debian's r-cran-seurat)
"""

import subprocess
import tempfile
from pathlib import Path

import anndata as ad
import numpy as np
from on_orthologs import save_graph
from scipy.io import mmwrite

PROGRAM = """
suppressMessages(library(Seurat))
objects <- lapply(c("a", "b"), function(name) {
  counts <- as(Matrix::readMM(paste0(name, ".mtx")), "CsparseMatrix")
  dimnames(counts) <- list(paste0("g", seq_len(nrow(counts))), paste0(name, seq_len(ncol(counts))))
  FindVariableFeatures(NormalizeData(CreateSeuratObject(counts), verbose = FALSE), verbose = FALSE)
})
fewest <- min(sapply(objects, ncol))
anchors <- FindIntegrationAnchors(objects, k.filter = min(200, fewest), verbose = FALSE)
joint <- IntegrateData(anchors, k.weight = min(100, fewest %/% 3), verbose = FALSE)
joint <- RunPCA(ScaleData(joint, verbose = FALSE), npcs = 30, verbose = FALSE)
pcs <- Embeddings(joint)[unlist(lapply(objects, colnames)), ]
write.table(pcs, "pcs.txt", row.names = FALSE, col.names = FALSE)
"""


def embed(pair: ad.AnnData) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        for name, species in zip("ab", pair.obs["species"].cat.categories, strict=True):
            mmwrite(Path(folder, f"{name}.mtx"), pair[pair.obs["species"] == species].X.T)
        subprocess.run(["Rscript", "-e", PROGRAM], cwd=folder, check=True)
        return np.loadtxt(Path(folder, "pcs.txt"))


save_graph(embed)
