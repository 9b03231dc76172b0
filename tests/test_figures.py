"""Figures for a paper."""

import io
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from pypdf import PdfReader

import cellkin as ck
from cellkin.tl.comparison import Comparison

BETA = {"human": "beta", "mouse": "beta"}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def texts(figure):
    """The texts that are drawn, with their boxes."""
    drawn, real = {}, Text.draw

    def record(text, renderer):
        if text.get_visible() and text.get_text().strip():
            drawn[text] = Text.get_window_extent(text, renderer)
        real(text, renderer)

    figure.draw_without_rendering()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.canvas.draw()
    return drawn


def words(figure):
    return " ".join(text.get_text() for text in texts(figure)).replace("\n", " ")


def assert_readable(figure):
    drawn, (width, height) = texts(figure), figure.get_size_inches()
    assert width <= 7.2
    assert height <= 9.5
    for text, box in drawn.items():
        assert text.get_fontsize() >= 6
        assert figure.bbox.padded(1).contains(*box.min), text
        assert figure.bbox.padded(1).contains(*box.max), text
    for (a, first), (b, second) in combinations(drawn.items(), 2):
        assert not first.padded(-1).overlaps(second.padded(-1)), (a, b)


@pytest.fixture(scope="module")
def results(demo, joint):
    def copies(count):
        names = [f"Genus species number {n}" for n in range(count)]
        return {name: demo["human"][n % 5 :: 5, n : n + 1200] for n, name in enumerate(names)}

    many = ck.tl.align(copies(20), "same", reference="Genus species number 3", iterations=1)
    return {2: joint, 3: ck.tl.align(copies(3), "same"), 20: many}


@pytest.mark.parametrize(
    ("n_species", "n_types"), [(2, 6), (2, 60), (2, 300), (3, 60), (20, 6), (20, 60)]
)
def test_figures_are_readable_with_any_number_of_long_names(results, n_species, n_types):
    result = results[n_species].copy()
    kinds = result.obs["cell_type"].astype(str)
    parts = np.arange(result.n_obs) % max(1, n_types // 8) * (kinds != "ductal")
    kept = kinds.isin(kinds.value_counts().index[:n_types])
    result.obs["long"] = (
        "CD4-positive, alpha-beta memory cell of the " + kinds + parts.astype(str)
    ).where(kept)
    result.obs["time"] = result.obsm["X_joint"][:, 0]
    comparison = Comparison(result, "long")
    best = ck.tl.gene_pairs(comparison).iloc[0]
    pair = {best["species_a"]: best["type_a"], best["species_b"]: best["type_b"]}
    for draw in (
        ck.pl.heatmap,
        ck.pl.sankey,
        ck.pl.umap,
        ck.pl.families,
        ck.pl.programs,
        ck.pl.paralogs,
    ):
        assert_readable(draw(comparison))
    assert_readable(ck.pl.umap(comparison, color="species"))
    assert_readable(ck.pl.dotplot(comparison, types=pair))
    assert_readable(ck.pl.trends(comparison, list(result.var["gene"][100:104]), time="time"))
    if n_types == 300:
        assert "Not shown" in (said := words(ck.pl.sankey(comparison)))
        assert "ductal0" in said


def test_text_stays_text_and_the_users_settings_stay(joint):
    figure, before = ck.pl.sankey(joint), dict(plt.rcParams)
    figure.savefig(picture := io.StringIO(), format="svg")
    figure.savefig(document := io.BytesIO(), format="pdf")
    assert ">endothelial</text>" in picture.getvalue()
    assert b"/Type3" not in document.getvalue()
    assert "endothelial" in PdfReader(document).pages[0].extract_text()
    assert dict(plt.rcParams) == before


def test_a_type_has_one_colour_in_all_figures_and_no_species_has_it(joint):
    def legend(**options):
        found = ck.pl.umap(joint, **options).axes[0].get_legend()
        return {
            t.get_text(): to_hex(dot.get_color())
            for t, dot in zip(found.texts, found.legend_handles, strict=True)
        }

    (color,) = (shade for name, shade in legend().items() if "beta (human, mouse)" in name)
    assert list(legend(types=["beta"]).values()) == [color]
    assert to_hex(ck.pl.sankey(joint, types=["beta"]).axes[0].patches[0].get_facecolor()) == color
    assert not set(legend(color="species").values()) & set(legend().values())


@pytest.mark.parametrize(
    "draw", [ck.pl.heatmap, ck.pl.sankey, ck.pl.umap, ck.pl.families, ck.pl.programs]
)
def test_figure_takes_chosen_types(joint, draw):
    said = words(draw(joint, types=["beta", "ductal"]))
    assert ("ductal" in said, "endothelial" in said) == (True, False)
    with pytest.raises(ck.InputError, match="No type 'betta'"):
        draw(joint, types=["betta"])


def test_umap_shows_any_number_with_a_colour_bar(joint):
    programs = ck.tl.programs(result := joint.copy())
    number = programs.query("symbol == 'GCG'").nlargest(1, "weight")["program"].item()
    tops = {
        "cell_total": joint.obs["cell_total"].max(),
        "confidence": ck.tl.transfer_labels(joint)["confidence"].max(),
    }
    tops |= {
        f"program {number}": result.obsm["X_programs"][:, number - 1].max(),
        "GCG": joint[:, ["human:GCG", "mouse:Gcg"]].X.max(),
    }
    for color, top in tops.items():
        ax, bar = ck.pl.umap(result, color=color).axes
        assert (ax.collections[-1].get_array().max(), color in bar.get_ylabel()) == (
            pytest.approx(top),
            True,
        )


def test_paralog_figure_names_the_substitutions_and_the_dot_plot_its_sizes(joint):
    row = ck.tl.paralog_substitutions(joint).iloc[0]
    assert f"{row['symbol']} → {row['paralog_symbol']}" in words(ck.pl.paralogs(joint))
    assert "share of cells 10% 50% 100%" in words(ck.pl.dotplot(joint, types=BETA))
    assert_readable(
        ck.pl.enrichment(ck.tl.enrichment(joint, {"granins" * 9: ["CHGA", "CHGB", "SCG2"]}))
    )


def test_trends_put_both_species_on_the_first_ones_clock_and_wrap_a_cycle(joint):
    timed, hours = joint.copy(), {"alpha": 23.5, "beta": 8.0, "ductal": 16.0}
    timed.obs["hour"] = (
        timed.obs["cell_type"].astype(object).map(hours).where(timed.obs["species"] == "human")
    )
    for line in ck.pl.trends(timed, "GCG", time="hour", period=24).axes[0].lines:
        curve = pd.Series(line.get_ydata(), line.get_xdata())
        assert curve[0] == pytest.approx(curve[24])
        assert curve[0] > 0.9 > 0.7 > curve.loc[8:16].max()


def test_malarias_merozoite_genes_peak_together(shared):
    atlases = {name: shared / f"malaria/{name}.h5ad" for name in ("berghei", "falciparum")}
    joint = ck.tl.align(atlases, shared / "hits", graph_only=True)
    msp1_and_ama1 = ["PBANKA_0831000", "PBANKA_0915000"]
    for ax in ck.pl.trends(joint, msp1_and_ama1, time="clock_pseudotime", period=2 * np.pi).axes:
        first, second = (line.get_xdata()[np.nanargmax(line.get_ydata())] for line in ax.lines)
        assert abs(np.angle(np.exp(1j * (first - second)))) < 0.5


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


@pytest.mark.parametrize(
    "draw",
    [
        ck.pl.sankey,
        ck.pl.umap,
        ck.pl.families,
        ck.pl.programs,
        lambda joint, ax: ck.pl.gene_overlap(joint, "GCG", "Gcg", ax=ax),
        lambda joint, ax: ck.pl.dotplot(joint, types=BETA, ax=ax),
    ],
)
def test_figure_draws_on_the_given_axes(joint, draw):
    ax = (figure := Figure()).subplots()
    assert draw(joint, ax=ax) is figure
    assert ax.collections
    assert not plt.get_fignums()
