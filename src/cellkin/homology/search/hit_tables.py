"""Running searches into a folder in SAMap's layout, and reusing what is still valid there."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from cellkin import __version__
from cellkin.errors import InputError
from cellkin.homology.formats.fasta import Sequences
from cellkin.homology.formats.files import IDS_SUFFIX
from cellkin.homology.search import engines
from cellkin.io.store.output import staged
from cellkin.progress import log, stage


def search_into(
    folder: Path,
    sequences: Mapping[str, Sequences],
    pairs: Iterable[tuple[str, str]],
    engine: str,
    evalue: float,
) -> dict[tuple[str, str], list[Path]]:
    """Make sure that each pair's two tables are in the folder, and return their paths."""
    pairs = list(pairs)
    with staged(folder) as scratch:
        for species in {name for pair in pairs for name in pair}:
            names = sequences[species].names.drop_duplicates("id")
            columns = dict.fromkeys(["id", "gene", "symbol", *names])
            path = scratch / f"{_file_name(species)}{IDS_SUFFIX}"
            names.reindex(columns=columns).to_csv(path, sep="\t", index=False, lineterminator="\n")
    return {pair: _pair_tables(folder, sequences, pair, engine, evalue) for pair in pairs}


def _file_name(species: str) -> str:
    return quote(species, safe=" ").replace(".", "%2E")


def _pair_tables(
    folder: Path,
    sequences: Mapping[str, Sequences],
    pair: tuple[str, str],
    engine: str,
    evalue: float,
) -> list[Path]:
    a, b = map(_file_name, pair)
    place = Path(b + a if (folder / (b + a)).is_dir() else a + b)
    tables = [place / f"{a}_to_{b}.txt", place / f"{b}_to_{a}.txt"]
    receipt = place / f".{min(a, b)}.{max(a, b)}.sha256"
    inputs = (
        f"{__version__} {engine} {evalue} {[sequences[name].checksum for name in sorted(pair)]}"
    )
    try:
        if (folder / receipt).read_bytes() == _fingerprint(inputs, folder, tables):
            log.info("%s and %s: reusing the search in %s", *pair, folder / place)
            return [folder / table for table in tables]
    except FileNotFoundError:
        pass
    first, second = (sequences[name] for name in pair)
    with stage(f"Searching {pair[0]} against {pair[1]}"), staged(folder) as scratch:
        (scratch / place).mkdir()
        forward, back = _search(first, second, engine, evalue)
        if forward.empty or back.empty:
            raise InputError(
                f"{first.source} and {second.source} have no hit with an E-value under {evalue:g}."
            )
        _write_hits(forward, first, second, scratch / tables[0])
        _write_hits(back, second, first, scratch / tables[1])
        (scratch / receipt).write_bytes(_fingerprint(inputs, scratch, tables))
    return [folder / table for table in tables]


def _fingerprint(inputs: str, folder: Path, tables: list[Path]) -> bytes:
    """Covers the tables too, so that one which was edited or replaced is not trusted."""
    digest = hashlib.sha256(inputs.encode())
    for table in sorted(tables):
        digest.update((folder / table).read_bytes())
    return digest.hexdigest().encode()


def _search(
    a: Sequences, b: Sequences, engine: str, evalue: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if engine != engines.BUILTIN:
        forward = engines.search_one_way(engine, a, b, evalue)
        return forward, engines.search_one_way(engine, b, a, evalue)
    from cellkin.homology.search.builtin import search_pair

    return search_pair(a, b, evalue)


def _write_hits(hits: pd.DataFrame, queries: Sequences, subjects: Sequences, path: Path) -> None:
    """BLAST's 12 columns, best hit first. The eight that describe the alignment are 0."""
    hits = hits.sort_values(["a", "bit_score"], ascending=[True, False], kind="stable")
    rows = zip(
        queries.names["id"].to_numpy()[hits["a"]],
        subjects.names["id"].to_numpy()[hits["b"]],
        hits["evalue"].to_list(),
        hits["bit_score"].to_list(),
        strict=True,
    )
    unused = "\t0" * 8
    with path.open("w", encoding="utf-8", newline="") as handle:
        handle.writelines(f"{a}\t{b}{unused}\t{e:.3g}\t{bits:.1f}\n" for a, b, e, bits in rows)
