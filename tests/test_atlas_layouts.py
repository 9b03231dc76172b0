"""One known atlas and its annotations, written as many programs write them."""

import gzip

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from conftest import graph_gap
from hypothesis import given
from scipy import io, sparse
from test_atlas_inputs import dense, logs, read, with_x
from test_kernels import generators
from test_table_layouts import write

import cellkin as ck

COUNTS = np.random.default_rng(0).poisson(3, (12, 30))
CELLS, GENES = [f"c{n}x" for n in range(12)], ["INS", "GCG", *(f"G{n}" for n in range(28))]
IDS = [f"ENSG{n:011}" for n in range(30)]
ATLAS = ad.AnnData(COUNTS.astype(np.float32), pd.DataFrame(index=CELLS), pd.DataFrame(index=GENES))


def columns(*lists):
    return list(zip(*lists, strict=True))


def assert_whole(atlas, genes=GENES):
    assert (list(atlas.obs.index), list(atlas.var.index)) == (CELLS, genes)
    assert np.array_equal(dense(atlas), dense(read(ATLAS)))


def matrix_market(path, values):
    path.parent.mkdir(exist_ok=True)
    with (gzip.open if path.suffix == ".gz" else open)(path, "wb") as handle:
        io.mmwrite(handle, sparse.coo_matrix(values))
    return path


FOLDERS = {
    "kallisto": (
        "cells_x_genes.mtx",
        COUNTS,
        {
            "cells_x_genes.barcodes.txt": CELLS,
            "cells_x_genes.genes.txt": IDS,
            "cells_x_genes.genes.names.txt": GENES,
        },
    ),
    "alevin-fry": (
        "alevin/quants_mat.mtx",
        COUNTS,
        {"alevin/quants_mat_rows.txt": CELLS, "alevin/quants_mat_cols.txt": GENES},
    ),
    "parse": (
        "count_matrix.mtx",
        COUNTS,
        {
            "cell_metadata.csv": ["bc_wells,sample", *(f"{c},s" for c in CELLS)],
            "all_genes.csv": [
                "gene_id,gene_name,genome",
                *(f"{i},{g},hg38" for i, g in columns(IDS, GENES)),
            ],
        },
    ),
    "R": (
        "m.mtx",
        COUNTS.T,
        {
            "a.csv": ['"","x"', *(f'"{n + 1}","{g}"' for n, g in enumerate(GENES))],
            "b.txt": ["x", *CELLS],
        },
    ),
    "biotypes": (
        "matrix.mtx.gz",
        COUNTS.T,
        {
            "features.tsv": columns(IDS, GENES, ["protein_coding"] * 30),
            "barcodes.tsv": CELLS,
            "._matrix.mtx.gz": ["\0"],
        },
    ),
    "antibodies": (
        "matrix.mtx",
        np.vstack([COUNTS.T, np.full(12, 900)]),
        {
            "features.tsv": [
                *columns(IDS, GENES, ["Gene Expression"] * 30),
                ("a", "CD3", "Antibody Capture"),
            ],
            "barcodes.tsv": CELLS,
        },
    ),
}


@pytest.mark.parametrize("kind", FOLDERS)
def test_matrix_market_folder(tmp_path, kind):
    name, values, lists = FOLDERS[kind]
    matrix_market(tmp_path / name, values)
    assert_whole(read(write(tmp_path, lists)))


def test_one_of_geos_samples_and_genes_without_symbols(tmp_path):
    for start, cells in (("GSM1_", CELLS), ("GSM10_", CELLS[::-1])):
        matrix_market(tmp_path / f"{start}matrix.mtx.gz", COUNTS.T)
        write(
            tmp_path,
            {
                f"{start}barcodes.tsv": cells,
                "features.tsv": columns(IDS, [*GENES[:20], *[""] * 10]),
            },
        )
    assert_whole(read(tmp_path / "GSM1_matrix.mtx.gz"), GENES[:20] + IDS[20:])
    with pytest.raises(ck.InputError, match="holds 2 Matrix Market files"):
        read(tmp_path)


@pytest.mark.parametrize("n_genes", [11, 12, 13])
def test_a_square_matrix_is_turned_by_the_names_of_its_lists(tmp_path, n_genes):
    matrix_market(tmp_path / "matrix.mtx", COUNTS.T[:n_genes])
    found = read(write(tmp_path, {"genes.tsv": GENES[:n_genes], "barcodes.tsv": CELLS}))
    assert np.array_equal(dense(found), dense(read(ATLAS[:, :n_genes])))


@given(generators)
def test_random_layouts_read_back_the_same(tmp_path_factory, rng):
    folder, separator, turned = (
        tmp_path_factory.mktemp("atlas"),
        rng.choice(list("\t,;")),
        rng.random() < 0.5,
    )
    genes = pd.DataFrame({"gene_id": IDS, "gene_name": GENES, "biotype": "coding"})
    if rng.random() < 0.5:
        table = ATLAS.to_df().astype(rng.choice([int, float]))
        table = table.T.assign(Length=rng.integers(200, 9000, 30)) if turned else table
        table.to_csv(
            path := folder / "t.txt.gz",
            sep=separator,
            decimal=rng.choice([".", ","]) if separator == ";" else ".",
        )
    else:
        start = rng.choice(["", "GSM7_", "run.1."])
        path = matrix_market(
            folder / f"{start}counts.mtx{rng.choice(['', '.gz'])}", COUNTS.T if turned else COUNTS
        )
        names = [("features.tsv", "barcodes.tsv"), ("var.csv", "obs.csv"), ("x.txt", "y.txt")][
            rng.integers(3)
        ]
        has_header = rng.random() < 0.5
        tables = (
            genes if has_header and rng.random() < 0.5 else genes[["gene_name"]],
            pd.DataFrame({"barcode": CELLS}),
        )
        for name, table in zip(names, tables, strict=True):
            table.to_csv(
                folder / f"{start}{name}",
                sep=separator,
                header=has_header,
                index=has_header and rng.random() < 0.5,
            )
    assert_whole(read(path))


def test_count_table_with_a_second_column_of_names(tmp_path):
    table = ATLAS.to_df().T.rename_axis("gene").reset_index()
    table.insert(1, "ensembl", IDS)
    table[[CELLS[0], "gene", "ensembl", *CELLS[1:]]].to_csv(tmp_path / "moved.csv", index=False)
    assert_whole(read(tmp_path / "moved.csv"))
    table.to_csv(tmp_path / "t.csv")
    assert_whole(atlas := read(tmp_path / "t.csv"))
    assert list(atlas.var["ensembl"]) == IDS


@pytest.mark.parametrize(
    ("separator", "last", "message"),
    [
        (";", "X;2.447", "thousands"),
        ("\t", "X\t2,447", "thousands"),
        ("\t", "X\t2.447", "thousands"),
        (",", 'X,"1,234,567"', "thousands"),
        (",", "1-Mar,3", "into dates"),
    ],
)
def test_what_a_spreadsheet_did_far_down_a_table_is_refused(tmp_path, separator, last, message):
    write(
        tmp_path, {"t.csv": [("gene", "c"), *((f"G{n}", 7) for n in range(200)), last]}, separator
    )
    with pytest.raises(ck.InputError, match=message):
        read(tmp_path / "t.csv")


def test_cellbender_is_read_and_other_hdf5_files_are_named(tmp_path):
    counts = sparse.csr_matrix(COUNTS)
    parts = {name: getattr(counts, name) for name in ("data", "indices", "indptr")}
    parts |= {
        name: np.array(own, "S")
        for name, own in (("barcodes", CELLS), ("gene_names", GENES), ("genes", IDS))
    }
    contents = {
        "cellbender.h5": {f"matrix_v2/{name}": one for name, one in parts.items()}
        | {"metadata/x": [1]},
        "other.h5": {"data/counts": COUNTS},
        "both.h5mu": {"mod/rna/X": COUNTS},
    }
    for name, content in contents.items():
        with h5py.File(tmp_path / name, "w") as file:
            file.update(content)
    (tmp_path / "a.h5ad.gz").write_bytes(gzip.compress((tmp_path / "other.h5").read_bytes()))
    assert_whole(read(tmp_path / "cellbender.h5"))
    for name, message in [
        ("other.h5", "10x.*holds 'data'"),
        ("both.h5mu", "MuData"),
        ("a.h5ad.gz", "Decompress"),
    ]:
        with pytest.raises(ck.InputError, match=message):
            read(tmp_path / name)


def test_a_layer_of_something_else_never_stands_in_for_x(small):
    human = small["human"]
    other = np.random.default_rng(0).binomial(human.X.toarray().astype(int), 0.05)
    assert (
        read(with_x(human, human.X * 0.93, layers={"unspliced": other})).counts.choice.name == "X"
    )
    with pytest.raises(ck.InputError, match="--layer X or --layer velocity"):
        read(with_x(human, logs(human), layers={"velocity": other}))
    with pytest.raises(ck.InputError, match=r"spliced has whole counts.*--layer"):
        read(with_x(human, -logs(human), layers={"spliced": other}))


def test_scanpys_note_marks_logs(small):
    human = small["human"]
    blurred = logs(human) * np.random.default_rng(0).uniform(0.5, 1, human.shape)
    marked = read(with_x(human, blurred, uns={"log1p": {}}))
    assert np.array_equal(dense(marked), dense(read(with_x(human, blurred), values="log")))


def test_unfiltered_barcodes_are_refused_until_min_counts_drops_them(either, small, baseline):
    human = small["human"]
    droplets = np.random.default_rng(0).poisson(20 / human.n_vars, (2000, human.n_vars))
    raw = ad.AnnData(
        sparse.vstack([human.X, sparse.csr_matrix(droplets)], format="csr"), var=human.var
    )
    with pytest.raises(ck.InputError, match=r"unfiltered barcodes.*--min-counts"):
        either({"human": raw})
    joint = either({"human": raw}, min_counts=100)
    assert graph_gap(joint, baseline) == 0
    entry = pd.DataFrame(joint.uns["cellkin"]["inputs"]).query("unit == 'cells'").iloc[0]
    assert (entry["used"], entry["reason"]) == (human.n_obs, "2,000 with under 100 counts")


def test_annotation_tables_add_up_and_other_cells_keep_their_labels(tmp_path):
    atlas = ad.AnnData(ATLAS.X, ATLAS.obs.assign(kind=pd.Categorical(["old"] * 12)), ATLAS.var)
    rows = {
        "1.csv": columns(CELLS[:3], ["a", "NaN", "#N/A"]),
        "2.csv": columns(CELLS[3:5], "bb"),
        "3.csv": [(CELLS[0], "c")],
    }
    write(tmp_path, {name: [("cell", "kind"), *own] for name, own in rows.items()}, ",")
    found = read(atlas, obs=[tmp_path / "1.csv", tmp_path / "2.csv"]).obs["kind"]
    assert list(found.fillna("?")) == ["a", "?", "?", "b", "b", *["old"] * 7]
    with pytest.raises(ck.InputError, match="differing rows for the same cell"):
        read(atlas, obs=[tmp_path / "1.csv", tmp_path / "3.csv"])


def test_thousands_in_an_annotation_table_are_refused(tmp_path):
    write(tmp_path, {"t.csv": [("cell", "time"), (CELLS[0], "1,5"), (CELLS[1], "1.200")]}, ";")
    with pytest.raises(ck.InputError, match="thousands"):
        read(ATLAS, obs=tmp_path / "t.csv")


def test_row_numbers_are_not_taken_for_the_cells_names(tmp_path):
    atlas = ad.AnnData(ATLAS.X, var=ATLAS.var)
    table = pd.DataFrame({"barcode": range(12), "kind": CELLS})[::-1].reset_index(drop=True)
    table.to_csv(tmp_path / "t.csv")
    assert list(read(atlas, obs=tmp_path / "t.csv").obs["kind"]) == CELLS
    with pytest.raises(ck.InputError, match="could each hold the cells' names"):
        read(atlas, obs=table.rename(columns={"barcode": "x"}))
