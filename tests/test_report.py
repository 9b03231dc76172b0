"""Figures, tables and the page."""

import shutil

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import cellkin as ck

AWKWARD = {
    "beta": "<script>alert(1)</script>",
    "alpha": "T/NK; 2",
    "delta": "=1+1",
    "ductal": "é $x^$ _",
    "gamma": "-1",
}


@pytest.fixture(scope="module")
def folder(joint, tmp_path_factory):
    """The report of a result whose labels and one gene's symbol look like code."""
    awkward = joint.copy()
    awkward.obs["odd"] = awkward.obs["cell_type"].cat.rename_categories(AWKWARD)
    awkward.var["symbol"] = awkward.var["symbol"].replace("Ins2", "</script><img src=x>")
    ck.report.write(
        awkward,
        out := tmp_path_factory.mktemp("report"),
        "odd",
        gene_sets={"hormones": ["INS", "GCG", "SST"]},
    )
    return out


def test_labels_stay_text_in_tables_and_figures(folder):
    types = set(pd.read_csv(folder / "matches.csv", dtype=str)["type"])
    assert {"<script>alert(1)</script>", "T/NK; 2", "'=1+1", "é $x^$ _", "-1"} <= types
    picture = (folder / "figures/sankey.svg").read_text()
    assert "&lt;script&gt;" in picture
    assert "é $x^$ _" in picture


def test_page_works_offline_and_a_click_shows_the_genes(folder):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        faults, requests = [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (folder / "report.html").as_uri())
        for label, genes in [
            ("T/NK; 2", "GCG\tGcg"),
            (AWKWARD["beta"], "INS\t</script><img src=x>"),
        ]:
            page.locator("#matches tbody tr", has_text=label).first.click()
            assert genes in page.inner_text("#genes")
            assert label in page.inner_text("#chosen")
        assert "GCG" not in page.inner_text("#genes").split()
        assert "acinar" in page.inner_text("#unmatched")
        assert "not proof of common descent" in page.inner_text("body")
        assert (
            page.evaluate("[...document.images].filter((image) => image.naturalWidth).length") == 6
        )
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == [address]


def test_report_command_takes_other_labels_and_a_graph_only_result(cellkin, quick, tmp_path):
    quick(out=tmp_path / "result.h5ad").file.close()
    assert cellkin("report", tmp_path / "result.h5ad", "-o", tmp_path, "--labels", "batch")[0] == 0
    table = pd.read_csv(tmp_path / "matches.csv")
    assert "mouse1" in set(table["type"])
    assert table["q_value"].isna().all()
    assert "Uncertain: " in (tmp_path / "report.html").read_text()
    status, _, err = cellkin(
        "report", tmp_path / "result.h5ad", "-o", tmp_path, "--orthologs", tmp_path / "matches.csv"
    )
    assert (status, "is also an input" in err) == (2, True)


def test_report_command_takes_orthologs_and_gene_sets(cellkin, quick, homology, tmp_path):
    quick(out=tmp_path / "result.h5ad", labels="cell_type").file.close()
    homology.sort_values("bit_score").drop_duplicates("gene_a").to_csv(tmp_path / "worst.csv")
    (tmp_path / "sets.gmt").write_text("hormones\t\tINS\tGCG\tSST\n")
    given = "--orthologs", tmp_path / "worst.csv", "--gene-sets", tmp_path / "sets.gmt"
    assert cellkin("report", tmp_path / "result.h5ad", "-o", tmp_path, *given)[0] == 0
    assert set(pd.read_csv(tmp_path / "paralogs.csv")["provisional"]) == {False}
    assert set(pd.read_csv(tmp_path / "enrichment.csv")["gene_set"]) == {"hormones"}


def test_heatmap_lines_matches_up_and_keeps_ordered_labels(joint):
    ax = ck.pl.heatmap(joint).axes[0]
    rows, columns = (
        [tick.get_text() for tick in axis.get_ticklabels()] for axis in (ax.yaxis, ax.xaxis)
    )
    main = ["alpha", "beta", "delta", "ductal", "endothelial"]
    assert sorted(main, key=rows.index) == sorted(main, key=columns.index)
    staged = joint.copy()
    order = list(staged.obs["cell_type"].cat.categories[::-1])
    staged.obs["stage"] = pd.Categorical(staged.obs["cell_type"], order, ordered=True)
    rows = [tick.get_text() for tick in ck.pl.heatmap(staged, "stage").axes[0].get_yticklabels()]
    assert rows == sorted(rows, key=order.index)
    plt.close("all")


@pytest.mark.parametrize(
    "draw",
    [
        ck.pl.sankey,
        ck.pl.umap,
        lambda joint, ax: ck.pl.gene_overlap(joint, "GCG", "Gcg", ax=ax),
        lambda joint, ax: ck.pl.dotplot(joint, types={"human": "beta", "mouse": "beta"}, ax=ax),
    ],
)
def test_figure_draws_on_the_given_axes(joint, draw):
    ax = (figure := Figure()).subplots()
    assert draw(joint, ax=ax) is figure
    assert (
        len(np.unique(np.vstack([one.get_facecolor() for one in ax.collections]), axis=0)) > 1
        or ax.collections[0].get_array().size
    )
