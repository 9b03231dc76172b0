"""The files of a report."""

import pandas as pd


def test_labels_stay_text_in_tables_and_figures(report_folder):
    types = set(pd.read_csv(report_folder / "matches.csv", dtype=str)["type"])
    assert {"<script>alert(1)</script>", "T/NK; 2", "'=1+1", "é $x^$ _", "-1"} <= types
    picture = (report_folder / "figures/sankey.svg").read_text()
    assert "&lt;script&gt;" in picture
    assert "é $x^$ _" in picture


def test_report_command_takes_other_labels_and_a_graph_only_result(cellkin, quick, tmp_path):
    quick(out=tmp_path / "result.h5ad").file.close()
    assert cellkin("report", tmp_path / "result.h5ad", "-o", tmp_path, "--labels", "batch")[0] == 0
    table = pd.read_csv(tmp_path / "matches.csv")
    assert "mouse1" in set(table["type"])
    assert table["q_value"].isna().all()
    assert "are uncertain" in (tmp_path / "report.html").read_text()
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
