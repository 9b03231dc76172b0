"""Atlases as users bring them. Each form must read as the clean one does, or say why not."""

import gzip

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from conftest import MAPS, graph_gap
from scipy import io, sparse

import cellkin as ck
from cellkin.core.compute.blocks import take
from cellkin.io.atlas.reading import AtlasOptions, read_atlas


def read(source, **options):
    return read_atlas(
        source,
        "the atlas",
        AtlasOptions(**options),
        lambda names: sum(name in ("INS", "GCG") for name in names),
    )


def dense(atlas):
    return take(atlas.expression, np.arange(len(atlas.obs))).toarray()


def logs(atlas, base=np.e):
    counts = atlas.X.toarray().astype(float)
    return (np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4) / np.log(base)).astype(
        np.float32
    )


def scaled(atlas):
    return logs(atlas) - logs(atlas).mean(axis=0)


def with_x(atlas, values, **slots):
    return ad.AnnData(values, atlas.obs, atlas.var, **slots)


@pytest.fixture(scope="module")
def human(small):
    return small["human"][:40].copy()


def untidy_csr(atlas):
    """Unsorted indices and stored zeros."""
    values = atlas.X.toarray()[:, ::-1]
    columns = np.tile(np.arange(atlas.n_vars)[::-1], atlas.n_obs)
    return sparse.csr_matrix((values.ravel(), columns, np.arange(atlas.n_obs + 1) * atlas.n_vars))


def saved(atlas, path):
    atlas.write_zarr(path) if path.suffix == ".zarr" else atlas.write_h5ad(path)
    return path


def tenx(atlas, folder, features, prefix="", suffix=""):
    io.mmwrite(folder / "m.mtx", atlas.X.T.astype(int))
    kind = "\tGene Expression" * (features == "features")
    files = {
        "matrix.mtx": (folder / "m.mtx").read_text(),
        f"{features}.tsv": "".join(
            f"ID{n}\t{gene}{kind}\n" for n, gene in enumerate(atlas.var_names)
        ),
        "barcodes.tsv": "\n".join(atlas.obs_names),
    }
    for name, text in files.items():
        (folder / f"{prefix}{name}{suffix}").write_bytes(
            gzip.compress(text.encode()) if suffix else text.encode()
        )
    return folder


def table(frame, path, **options):
    frame.to_csv(path, **options)
    return path


def loom(atlas, path):
    import loompy

    loompy.create(
        str(path),
        atlas.X.T.toarray(),
        {"Gene": atlas.var_names.to_numpy(str)},
        {"CellID": atlas.obs_names.to_numpy(str)},
    )
    return path


def with_raw(atlas, values):
    result = with_x(atlas, scaled(atlas))[:, :50].copy()
    result.raw = with_x(atlas, values)
    return result


FORMS = {
    "dense integers": lambda a, _: with_x(a, a.X.toarray().astype(np.int32)),
    "np.matrix": lambda a, _: with_x(a, a.X.todense()),
    "csc floats": lambda a, _: with_x(a, a.X.tocsc().astype(float)),
    "untidy csr": lambda a, _: with_x(a, untidy_csr(a)),
    "view": lambda a, _: ad.concat([a, a], index_unique="-")[:40],
    "backed": lambda a, at: ad.read_h5ad(saved(a, at / "a.h5ad"), backed="r"),
    "backed view": lambda a, at: ad.read_h5ad(saved(a, at / "a.h5ad"), backed="r")[:40],
    "dense h5ad": lambda a, at: saved(with_x(a, a.X.toarray()), at / "a.h5ad"),
    "csc h5ad": lambda a, at: saved(with_x(a, a.X.tocsc()), at / "a.h5ad"),
    "zarr": lambda a, at: saved(with_x(a, logs(a), layers={"counts": a.X}), at / "a.zarr"),
    "10x v2": lambda a, at: tenx(a, at, "genes"),
    "10x v3 from GEO": lambda a, at: tenx(a, at, "features", "GSM1_", ".gz"),
    "loom": lambda a, at: loom(a, at / "a.loom"),
    "csv": lambda a, at: table(a.to_df(), at / "a.csv"),
    "tsv, genes in rows": lambda a, at: table(a.to_df().T, at / "a.tsv.gz", sep="\t"),
    "R's write.table": lambda a, at: table(
        a.to_df().T, at / "a.txt", sep=" ", index_label=False, quoting=2
    ),
    "spreadsheet": lambda a, at: table(
        a.to_df().T.astype(float),
        at / "a.csv",
        sep=";",
        decimal=",",
        encoding="utf-8-sig",
        lineterminator="\r\n",
    ),
    "counts in a layer": lambda a, _: with_x(a, scaled(a), layers={"umi": a.X, "log": logs(a)}),
    "counts beside others": lambda a, _: with_x(
        a, logs(a), layers={"spliced": a.X[::-1], "counts": a.X}
    ),
    "counts in raw": lambda a, at: saved(with_raw(a, a.X), at / "a.h5ad"),
    "no X": lambda a, at: saved(with_x(a, None, layers={"counts": a.X}), at / "a.h5ad"),
}


@pytest.mark.parametrize("form", FORMS)
def test_form_reads_as_clean_counts(human, tmp_path, form):
    found = read(FORMS[form](human, tmp_path))
    assert list(found.var.index) == list(human.var_names)
    assert np.array_equal(dense(found), dense(read(human)))


ONLY_IN_MEMORY = ("np.matrix", "view", "backed", "backed view")
NORMALIZED = {
    "logs in raw": lambda a, _: with_raw(a, logs(a)),
    "cpm": lambda a, _: with_x(a, np.expm1(logs(a)) * 100),
}


@pytest.mark.parametrize(
    "form", [*(name for name in FORMS if name not in ONLY_IN_MEMORY), *NORMALIZED]
)
def test_form_maps_as_clean_counts(either, small, homology, baseline, tmp_path, form):
    atlas = (FORMS | NORMALIZED)[form](small["human"], tmp_path)
    assert graph_gap(either({"human": atlas}, homology), baseline) == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda a: with_x(a, logs(a)),
        lambda a: with_x(a, logs(a, 2)),
        lambda a: with_raw(a, logs(a)),
        lambda a: with_x(a, np.log1p(a.X.toarray().astype(float))),
        lambda a: with_x(a, np.expm1(logs(a)) * 100),
        lambda a: with_x(a, np.expm1(logs(a)) / 1e4),
    ],
    ids=["ln", "log2", "raw", "log of counts", "cpm", "fractions"],
)
def test_logs_are_undone_and_other_fractions_are_counts(human, make):
    shares = np.exp2(dense(read(make(human))).astype(float)) - 1
    counts = human.X.toarray()
    assert np.allclose(
        shares / shares.sum(axis=1)[:, None], counts / counts.sum(axis=1)[:, None], atol=1e-4
    )


def test_the_scale_of_normalised_values_changes_nothing(human):
    per_million, logged = (
        dense(read(with_x(human, x))) for x in (np.expm1(logs(human)) * 100, logs(human))
    )
    assert np.array_equal(per_million, dense(read(human)))
    assert np.array_equal(logged, dense(read(human)))


def test_unclear_values_need_values_and_layer_chooses(either, small, baseline):
    human = small["human"]
    unclear = with_x(human, logs(human) * np.random.default_rng(0).uniform(0.5, 1, human.shape))
    with pytest.raises(ck.InputError, match="--values counts or --values log"):
        either({"human": unclear})
    assert (
        graph_gap(
            *(either({"human": unclear}, values={"human": kind}) for kind in ("log", "counts"))
        )
        > 0
    )
    layered = with_x(human, logs(human), layers={"a": human.X, "b": human.X[::-1]})
    with pytest.raises(ck.InputError, match=r"several layers \(a, b\).*--layer"):
        either({"human": layered})
    chosen = [either({"human": layered}, layer={"human": name}) for name in "ab"]
    assert [graph_gap(joint, baseline) > 0 for joint in chosen] == [False, True]


@pytest.mark.parametrize(
    ("value", "message"), [(-1, "negative"), (np.nan, "NaN"), (np.inf, "infinite")]
)
def test_one_bad_value_anywhere_is_refused(either, demo, value, message):
    counts = demo["human"].X.astype(np.float32)
    counts.data[counts.indptr[100]] = value
    with pytest.raises(ck.InputError, match=message):
        either({"human": with_x(demo["human"], counts)})


def test_only_scaled_values_name_the_slots(either, human):
    with pytest.raises(ck.InputError, match=r"X has scaled.*; z has scaled"):
        either({"human": with_x(human, scaled(human), layers={"z": scaled(human)})})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.rds", b"x", "writeMM"),
        ("a.h5seurat", b"x", "LoadH5Seurat"),
        ("a.h5ad", b"<html>", "not an HDF5 file"),
        ("a.h5ad", b"\x89HDF\r\n\x1a\n" + bytes(200), "cannot be read"),
        ("a.csv", b",a,b\nc,1,2\nd,3,4\n", "--genes-in"),
        ("a.csv", b",a,b\nINS,1,x\n", "'x' in row 'INS', column 'b'"),
        ("a.csv", b",a,b\nINS,1,2\nGCG,3", "no value in row 'GCG'"),
        ("a.csv", b";a;b\nINS;1;2.000\n", "what marks thousands"),
        ("a.csv", b";a;b\nINS;1,5;2.000\n", "what marks thousands"),
        ("a.csv", b",a,b\nINS,1,2\nTotal,1,2\n", "ends in 'Total'"),
        ("a.csv", b",a,b\nINS,1,nan\n", "'nan' in row 'INS', column 'b'"),
        ("a.csv", b",a,b\n" + 70 * b"INS,1,2\n" + b"GCG,1,2,3\n", "'GCG' .* more values"),
        ("a.csv", b",a,b\nINS,1,2\n", "2 cells; at least 10"),
    ],
)
def test_unusable_file_says_what_to_do(either, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ck.InputError, match=message):
        either({"human": tmp_path / name})


def test_text_table_is_turned_by_the_homology_or_by_genes_in(either, small, baseline, tmp_path):
    path = table(small["mouse"].to_df().T, tmp_path / "mouse.csv")
    assert graph_gap(either({"mouse": path}), baseline) == 0
    with pytest.raises(ck.InputError, match=r"Only 0 of the .* 'mouse' genes match"):
        either({"mouse": path}, genes_in={"mouse": "columns"}, min_counts=0)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("10x_v2.h5", (12, 343)),
        ("10x_v2_mtx", (80, 230)),
        ("10x_v3.h5", (1107, 507)),
        ("10x_v3_mtx", (1107, 507)),
        ("pbmc_small_seuratdisk.h5ad", (80, 230)),
        ("sympathetic_linnarsson.loom", (298, 16892)),
    ],
)
def test_public_files(shared, name, shape):
    assert dense(read(shared / "formats" / name)).shape == shape


def test_loom_keeps_layers_annotations_and_embeddings(human, tmp_path):
    import loompy

    counts, places = human.X.T.toarray(), np.arange(80.0).reshape(40, 2)
    cells = {"CellID": human.obs_names.to_numpy(str), "kind": np.array(["β"] * 40), "xy": places}
    layers = {"": counts, "other": counts[:, ::-1]}
    loompy.create(str(tmp_path / "a.loom"), layers, {"Gene": human.var_names.to_numpy(str)}, cells)
    with h5py.File(tmp_path / "a.loom", "r+") as file:
        file["col_attrs/version_2"] = np.array([b"&#946;"] * 40)
    atlas = read(tmp_path / "a.loom", layer="other")
    assert np.array_equal(dense(atlas)[::-1], dense(read(human)))
    assert atlas.obs.loc[human.obs_names[3]].to_dict() == {"kind": "β", "version_2": "β"}
    assert np.array_equal(atlas.embedding("xy"), places)


def test_seuratdisk_factors_and_several_genomes(either, shared):
    atlas = read(shared / "formats/pbmc_small_seuratdisk.h5ad")
    assert (set(atlas.obs["letter.idents"]), atlas.counts.choice.name) == ({"A", "B"}, "raw")
    assert "MS4A1" in atlas.var.index
    with pytest.raises(ck.InputError, match=r"several genomes: 'another_genome', 'hg19_chr21'"):
        either({"human": shared / "formats/10x_v2_multiple_genomes.h5"})


def test_cellxgene_layout_and_samap_prefixes(either, small, baseline):
    human, mouse = small["human"].copy(), small["mouse"].copy()
    human.var["feature_name"] = pd.Categorical(human.var_names)
    human.var_names = [f"ENSG{number:011}" for number in range(human.n_vars)]
    human.obs["cell_type"] = human.obs["cell_type"].cat.add_categories("unused")
    mouse.var_names = "mo_" + mouse.var_names
    joint = either({"human": with_raw(human, human.X), "mouse": mouse}, labels="cell_type")
    assert graph_gap(joint, baseline) == 0
    pair = ck.tl.gene_pairs(joint).query("symbol_a == 'GCG'").iloc[0]
    assert pair["gene_a"].startswith("ENSG")
    assert "unused" not in set(ck.tl.matches(joint)["type"])


def test_an_unnamed_gene_shows_its_best_homolog(either, small, homology):
    mouse = small["mouse"].copy()
    mouse.var_names = mouse.var_names.where(mouse.var_names != "Gcg", "LOC100123")
    joint = either({"mouse": mouse}, homology.replace("Gcg", "LOC100123"))
    assert joint.var.loc["mouse:LOC100123", "symbol"] == "LOC100123 (~GCG)"


@pytest.mark.filterwarnings("ignore:.*not unique")
def test_empty_cells_repeated_genes_and_shared_barcodes(either, small, baseline, tmp_path):
    human = small["human"]
    counts = human.X.toarray()
    split = np.vstack(
        [
            np.zeros(human.n_vars + 5),
            np.hstack([counts[:, :5] // 2, counts[:, 5:], counts[:, :5] - counts[:, :5] // 2]),
        ]
    )
    names = pd.DataFrame(index=[*small["mouse"].obs_names[:2], *["same"] * (human.n_obs - 1)])
    odd = ad.AnnData(split, names, pd.DataFrame(index=[*human.var_names, *human.var_names[:5]]))
    joint = either({"human": odd}, graph_only=False)
    assert joint.obs_names.is_unique
    assert (joint.obs["alignment"].iloc[0], joint.obsp["stitched"][0].nnz) == (0, 0)
    assert ck.tl.type_scores(joint)["score"].max() > 0.3
    assert (joint.X[1:] != baseline.X).nnz == 0
    assert all(
        np.isfinite(values).all()
        for values in (*joint.obsm.values(), joint.varp["correlation"].data)
    )
    cell = ck.report.write(joint, tmp_path)["cells"].iloc[0]
    assert (pd.isna(cell["predicted"]), cell["has_counterpart"], cell["confidence"]) == (
        True,
        False,
        0,
    )


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_ten_cells_and_few_genes(either, small, preset, caplog, tmp_path):
    tiny = {name: atlas[:: atlas.n_obs // 10][:10, :2000] for name, atlas in small.items()}
    joint = either(tiny, preset=preset, graph_only=False, labels="cell_type")
    assert "all genes would map better" in caplog.text
    assert 0 < joint.obs["alignment"].max() <= 1
    assert ck.report.write(joint, tmp_path)["type_scores"]["p_value"].between(0, 1).all()


def test_any_column_is_kept_and_any_value_is_a_label(quick, small, tmp_path):
    human, mouse = small["human"].copy(), small["mouse"].copy()
    human.obs = human.obs.assign(
        species="Homo",
        cluster=np.arange(human.n_obs) % 3,
        mixed=[1, *["a"] * (human.n_obs - 2), None],
        flag=True,
    )
    human.obs["T/NK"] = pd.array([None, *[7] * (human.n_obs - 1)], "Int64")
    mouse.obs = mouse.obs.assign(cluster=[np.nan, 5, *[2] * (mouse.n_obs - 2)], mixed=2.5)
    joint = quick({"human": human, "mouse": mouse}, labels="cluster", out=tmp_path / "result.h5ad")
    assert joint.obs["input_species"].iloc[0] == "Homo"
    assert (
        list(ck.tl.matches(joint)["type"])
        == list(ck.tl.matches(joint, "cluster")["type"])
        == ["0", "1", "2", "2", "5"]
    )
    assert list(ck.tl.matches(joint, "mixed")["type"]) == ["1", "a", "2.5"]
    assert ck.tl.matches(joint, "T/NK")["n_cells"].iloc[0] == human.n_obs - 1
    with h5py.File(tmp_path / "result.h5ad") as file:
        assert {item.attrs["encoding-type"] for item in file["obs"].values()} <= {
            "array",
            "categorical",
            "string-array",
        }


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"},
        {"sep": "\t", "index_label": False},
    ],
)
def test_obs_and_subset(cellkin, small, small_files, tmp_path, options):
    cells = small["mouse"].obs.assign(
        kind=lambda obs: "é:" + obs["cell_type"].astype(str), code="007", time=0.5
    )
    path = table(cells[["kind", "code", "time"]][::-1], tmp_path / "cells.csv", **options)
    filters = [
        "--subset",
        "mouse=kind:é:beta",
        "--subset",
        "mouse=kind:é:alpha",
        "--labels",
        "mouse=kind",
    ]
    assert (
        cellkin(
            "map",
            *small_files,
            "--homology",
            MAPS,
            "--obs",
            f"mouse={path}",
            *filters,
            "--graph-only",
            "-o",
            tmp_path,
        )[0]
        == 0
    )
    obs = ad.read_h5ad(tmp_path / "result.h5ad").obs.query("species == 'mouse'")
    assert list(obs["cell"]) == list(cells.index[cells["cell_type"].isin(["alpha", "beta"])])
    assert (list(obs["kind"]), set(obs["code"]), set(obs["time"])) == (
        list(cells["kind"][obs["cell"]]),
        {"007"},
        {0.5},
    )
