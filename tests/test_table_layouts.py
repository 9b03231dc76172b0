"""One known gene graph, written as many programs write it. It reads back whole, or is refused."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from test_kernels import generators

import cellkin as ck
from cellkin import account

HUMAN, MOUSE = [f"GN{n}A" for n in range(120)], [f"Gn{n}a" for n in range(120)]
GENES = {"human": HUMAN, "mouse": MOUSE}
GROUPS = [
    (HUMAN[n : n + size], MOUSE[n : n + size])
    for n, size in [*((n, 1) for n in range(80)), *((n, 2) for n in range(80, 120, 2))]
]
PAIRS = [(a, b) for ours, theirs in GROUPS for a in ours for b in theirs]
RAT = list(zip(HUMAN, MOUSE[5:], strict=False))  # the rat has the mouse's symbols, in other pairs
FISH = [(a, a.lower()) for a, _ in RAT]
HS, MM, RN = "Homo sapiens", "Mus musculus", "Rattus norvegicus"
ALIGNED = [90.1, 300, 3, 0, 1, 300, 1, 300]


def write(folder, files, separator="\t"):
    for name, rows in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        lines = (row if isinstance(row, str) else separator.join(map(str, row)) for row in rows)
        (folder / name).write_text("\n".join(lines) + "\n")
    return folder


def pairs_of(table):
    return sorted(zip(table["gene_a"], table["gene_b"], strict=True))


def hits(pairs):
    return [(*pair, *ALIGNED, "1e-80", 300) for pair in pairs]


def back(pairs):
    return [pair[::-1] for pair in pairs]


def listed(separator, suffix=""):
    return [[separator.join(gene + suffix for gene in own) for own in group] for group in GROUPS]


def numbered(rows, name="OG{:07}"):
    return [(name.format(n), *row) for n, row in enumerate(rows)]


def by_species(pairs, first, second):
    return [(a, first, b, second) for a, b in pairs]


def eggnog_3(side):
    return ["## emapper-v3.0.0"] + [
        (gene, "1.P", 0, 9, f"F{n // 10}@2759|A-1,F{n // 10}@7742|Bx-{n % 10}")
        for n, group in enumerate(GROUPS)
        for gene in group[side]
    ]


LAYOUTS = {
    "two tables": {"1.txt": [("human", "mouse"), *PAIRS[:90]], "2.txt": back(PAIRS[90:])},
    "hits beside a table": {
        "a_to_b": hits(PAIRS[:90]),
        "b_to_a": hits(back(PAIRS[:90])),
        "t": PAIRS[90:],
    },
    "shards": {
        f"{name}.part{n}.txt": hits(pairs[n::3])
        for name, pairs in (("hu_to_mo", PAIRS), ("mo_to_hu", back(PAIRS)))
        for n in range(3)
    },
    "a third species' files": {
        "hu_to_mo.txt": hits(PAIRS),
        "hu_to_ra.txt": hits(RAT),
        "t.tsv": [("human", "rat"), *RAT],
    },
    "all against all": {
        "all.m8": hits(PAIRS + back(PAIRS) + [(g, g) for g in HUMAN + MOUSE] + RAT[:9])
    },
    "named hit columns": {
        "h": [
            ("bitscore", "sseqid", "evalue", "qseqid"),
            *((99, b, 0, a) for a, b in PAIRS),
            (20, MOUSE[3], 5, HUMAN[0]),
        ]
    },
    "diamond --header": {
        "h": [
            "# DIAMOND",
            "# Fields: Query ID, Subject ID, Expected value, Bit score",
            *((*p, 0, 99) for p in PAIRS),
        ]
    },
    "either order": {"t": PAIRS[::2] + back(PAIRS[1::2]) + FISH},
    "a few turned rows": {"t": PAIRS[3:] + back(PAIRS[:3])},
    "alliance": {
        "t": [
            "# Orthology",
            ("Gene1Symbol", "Gene1SpeciesName", "Gene2Symbol", "Gene2SpeciesName"),
            *by_species(PAIRS[::2], HS, MM),
            *by_species(back(PAIRS[1::2]), MM, HS),
            *by_species(RAT, HS, RN),
        ]
    },
    "compara": {
        "t": [
            ("gene_stable_id", "species", "homology_gene_stable_id", "homology_species"),
            *by_species(PAIRS, "homo_sapiens", "mus_musculus"),
            *by_species(RAT, "homo_sapiens", "rattus_norvegicus"),
            *by_species(pairwise(HUMAN), "homo_sapiens", "homo_sapiens"),
        ]
    },
    "proteinortho": {
        "t": [
            ("# Species", "Genes", "Alg.-Conn.", "hs.faa", "mm.faa", "dr.faa"),
            *((2, 2, 0.5, *row, "*") for row in listed(",")),
        ]
    },
    "broccoli": {"t": [("#OG_name", "x.fasta", "y.fasta"), *numbered(listed(" "), "OG_{}")]},
    "inparanoid": {
        "t": [
            ("OrtoID", "Score", "OrtoA", "OrtoB"),
            *((n + 1, 500, *row) for n, row in enumerate(listed(" ", " 1.000"))),
        ]
    },
    "inparanoid's sql": {
        "t": [
            (n + 1, 500, name, "1.000", gene)
            for n, group in enumerate(GROUPS)
            for name, own in zip(("hs.fa", "mm.fa"), group, strict=True)
            for gene in own
        ]
    },
    "a row a gene": {
        "t": [
            ("group", "gene"),
            *((f"x{n}", gene) for n, (a, b) in enumerate(GROUPS) for gene in a + b),
        ]
    },
    "whole headers": {
        "t": [
            (n, f"{a} a protein, GN0A binding", f"{b} a protein", "1:1")
            for n, (a, b) in enumerate(PAIRS)
        ]
    },
    "orthomcl": {
        "t": [
            f"OG{n}: " + " ".join([f"hsa|{g}" for g in a] + [f"mmu|{g}" for g in b])
            for n, (a, b) in enumerate(GROUPS)
        ]
    },
    "mcl": {"t": [a + b for a, b in GROUPS[::-1]]},
    "orthofinder's folder": {
        "Orthogroups/Orthogroups.tsv": [
            ("Orthogroup", "Hsap", "Rnor", "Mmus"),
            *numbered((a, MOUSE[n - 1], b) for n, (a, b) in enumerate(listed(", "))),
        ],
        "Orthogroups/Orthogroups.GeneCount.tsv": [
            ("Orthogroup", "Hsap", "Mmus"),
            *numbered([(1, 1)] * 99),
        ],
        "Orthogroups/SingleCopy.txt": numbered([()] * 80),
        "Sequences/OG0000001.fa": [">GN1A", "MKV"],
    },
    "orthofinder's orthologues": {
        "Hsap.tsv": [
            ("Orthogroup", "Species", "Hsap", "Orthologs"),
            *(("OG0000001", "Mmus", *row) for row in listed(", ")),
            *(("OG0000001", "Rnor", *pair) for pair in RAT),
        ]
    },
    "eggnog 3": {"hs.annotations": eggnog_3(0), "mm.annotations": eggnog_3(1)},
    "descriptions": {
        "t": [
            ("human_symbol", "human_name", "mouse_symbol"),
            *((a, f"{a} molecule", b) for a, b in PAIRS),
            ("ABSENT", "GN3A antisense", "Gn9a"),
        ]
    },
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_gives_every_pair_and_no_other(tmp_path, name):
    assert pairs_of(ck.homology.read(write(tmp_path, LAYOUTS[name]), genes=GENES)) == sorted(PAIRS)


@pytest.mark.parametrize(
    "name",
    ["two tables", "shards", "either order", "alliance", "broccoli", "mcl", "inparanoid's sql"],
)
def test_a_table_read_without_genes_loses_nothing(tmp_path, name):
    table = ck.homology.read(write(tmp_path, LAYOUTS[name]))
    assert pairs_of(ck.homology.read(table, genes=GENES)) == sorted(PAIRS)


@settings(max_examples=60)
@given(generators)
def test_random_layouts_read_back_the_same(tmp_path_factory, rng):
    folder, within = tmp_path_factory.mktemp("layout"), rng.choice([",", ", ", " ", ";", "|", ""])
    separator = rng.choice([mark for mark in "\t,;" if mark not in within])
    rows = listed(within) if within else PAIRS + FISH * rng.integers(2)
    rows = [rows[n] for n in rng.permutation(len(rows))]
    turned = rng.random(len(rows)) < rng.choice([0, 0.3, 1])
    rows = [row[::-1] if turn else row for row, turn in zip(rows, turned, strict=True)]
    table = pd.DataFrame(rows, columns=["gene1", "gene2"])
    extras = {
        "identity": rng.uniform(20, 99, len(rows)).round(1),
        "method": rng.choice(["tree", "synteny"], len(rows)),
        "yeast_gene": [f"YAL{n:03}W" for n in range(len(rows))],
    }
    table = table.assign(**{name: one for name, one in extras.items() if rng.random() < 0.5})
    table = table[rng.permutation(table.columns)]
    for n, part in enumerate(np.array_split(np.arange(len(rows)), rng.integers(1, 4))):
        options = {"header": rng.random() < 0.7, "index": rng.random() < 0.3}
        table.iloc[part].to_csv(
            folder / f"{n}.txt{rng.choice(['', '.gz'])}", sep=separator, **options
        )
    assert pairs_of(ck.homology.read(folder, genes=GENES)) == sorted(PAIRS)


def test_hits_in_other_columns_give_the_bit_score_or_are_refused(tmp_path):
    bits = np.linspace(60, 400, len(PAIRS)).round()
    rows = [
        (*p, 2.6 * b, f"{2.0 ** (25 - b):.1e}", 300, b) for p, b in zip(PAIRS, bits, strict=True)
    ]
    found = ck.homology.read(write(tmp_path, {"h": rows}), genes=GENES)
    assert sorted(found["bit_score"]) == list(bits)
    with pytest.raises(ck.InputError, match="which column is the bit score"):
        ck.homology.read(write(tmp_path, {"h": [row[:-1] for row in rows]}), genes=GENES)


def test_relatives_that_cannot_be_told_apart_need_table_species(cellkin, tmp_path):
    rows = [
        ("gene_a", "species_a", "gene_b", "species_b"),
        *by_species(PAIRS, "x", "y"),
        *by_species(RAT, "x", "z"),
    ]
    with pytest.raises(ck.InputError, match="--table-species 'mouse=y'"):
        ck.homology.read(write(tmp_path, {"t": rows}), genes=GENES)
    for name, pairs in {"y": PAIRS, "z": RAT}.items():
        found = ck.homology.read(tmp_path, genes=GENES, table_species={"mouse": name})
        assert pairs_of(found) == sorted(pairs)


@pytest.mark.parametrize("count", [1, 20])
def test_na_is_missing_even_where_a_gene_is_called_na(tmp_path, count):
    rows = PAIRS + [(gene, "NA") for gene in HUMAN[:count]]
    found = ck.homology.read(write(tmp_path, {"t": rows}), genes=GENES | {"mouse": [*MOUSE, "na"]})
    assert pairs_of(found) == sorted(PAIRS)


def test_the_account_shows_every_row_and_file_that_was_left_out(tmp_path):
    weak = [(HUMAN[0], MOUSE[9], *ALIGNED, 5, 20)]
    files = {
        "h": hits([*PAIRS, ("ABSENT", "Gn1a")]) + weak,
        "fish": [("x1", "y1")] * 3,
        "log": ["done"],
    }
    with account.kept() as entries:
        ck.homology.read(write(tmp_path, files), genes=GENES)
    found = {entry.source.rsplit("/")[-1]: entry for entry in entries}
    assert [found[name][2:5] for name in files] == [(162, 160, 2), (3, 0, 3), (1, 0, 1)]
    assert (
        found["h"].reason == "1 with an E-value of 1e-06 or more; 1 without a gene of both atlases"
    )


def test_an_excel_workbook_is_named(tmp_path):
    (tmp_path / "t.xlsx").write_bytes(b"PK\x03\x04\x14\x00\xff")
    with pytest.raises(ck.InputError, match="Excel workbook"):
        ck.homology.read(tmp_path / "t.xlsx")


def feature(attributes):
    return f"c1\ts\tx\t1\t9\t.\t+\t.\t{attributes}"


TRANSLATIONS = {  # a gene's id in the table, its name in the atlas, and what links the two
    "tair": (
        "AT1G{n:05}.1",
        "AT1G{n:05}",
        "fasta",
        ">AT1G{n:05}.1 | Symbols: {symbol} | a protein",
    ),
    "wormbase": (
        "F{n}C3.1a",
        "F{n}C3.1",
        "fasta",
        ">F{n}C3.1a wormpep=CE{n} gene=WBGene{n} locus={symbol}",
    ),
    "xenbase": ("rna{n}|XM_{n}.1|{name}", "LOC{n}x", "fasta", ">rna{n}|XM_{n}.1|{name} a protein"),
    "any attribute": ("p{n}x", "g{n}x", "fasta", ">p{n}x [parent_gene={name}] [length=9]"),
    "gff3 with quotes": (
        "t{n}x",
        "g{n}x",
        "gff",
        feature("ID={name}") + "\n" + feature('ID=t{n}x;Parent={name};Note=Like "some" gene'),
    ),
    "gff3 names": (
        "P{n}x",
        "g{n}x",
        "gff",
        feature("ID=g_{n};Name={name}") + "\n" + feature("ID=m_{n};Name=P{n}x;Parent=g_{n}"),
    ),
}


@pytest.mark.parametrize("kind", TRANSLATIONS)
def test_ids_are_matched_gene_by_gene_to_an_atlas_of_symbols_and_ids(tmp_path, kind):
    listed_as, unnamed, option, record = TRANSLATIONS[kind]
    fields = [
        {"n": n, "symbol": gene * (n % 2), "name": gene if n % 2 else unnamed.format(n=n)}
        for n, gene in enumerate(HUMAN)
    ]
    names = [one["name"] for one in fields]
    records = [record.format(**one) + "\nMKV" * (option == "fasta") for one in fields]
    table = [(listed_as.format(**one), gene) for one, gene in zip(fields, MOUSE, strict=True)]
    write(tmp_path, {"t": table, "first": records[:50], "second": records[50:]})
    given = {
        "sequences" if option == "fasta" else "gene_map": {
            "human": [tmp_path / "first", tmp_path / "second"]
        }
    }
    found = ck.homology.read(tmp_path / "t", genes=GENES | {"human": names}, **given)
    assert pairs_of(found) == sorted(zip(names, MOUSE, strict=True))


def test_a_dict_is_a_gene_map(tmp_path):
    write(tmp_path, {"t": [(f"p{a}x9", b) for a, b in PAIRS]})
    found = ck.homology.read(
        tmp_path, genes=GENES, gene_map={"human": {f"p{a}x9": a for a in HUMAN}}
    )
    assert pairs_of(found) == sorted(PAIRS)
