"""Writing hits as BLAST tables in SAMap's layout, for later runs and for other programs."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

from cellkin.homology.formats.files import IDS_SUFFIX
from cellkin.homology.search.pairs import Hits
from cellkin.io.store.output import replacing

Pair = tuple[str, str]


def file_names(pairs: Iterable[Pair]) -> list[Path]:
    """What `write_tables` writes for these pairs."""
    return [path for pair in pairs for path in (*_tables(pair), *map(_ids_file, pair))]


def write_tables(found: Mapping[Pair, list[Hits]], folder: Path) -> None:
    """Write both directions of each pair, and the other names that each species' headers give."""
    sequences = {hits.queries.species: hits.queries for both in found.values() for hits in both}
    with replacing(folder, "homology") as scratch:
        for species, own in sequences.items():
            names = own.names.drop_duplicates("id")
            names = names.reindex(columns=dict.fromkeys(["id", "gene", "symbol", *names]))
            names.to_csv(scratch / _ids_file(species), sep="\t", index=False, lineterminator="\n")
        for pair, both in found.items():
            for hits, table in zip(both, _tables(pair), strict=True):
                (scratch / table.parent).mkdir(exist_ok=True)
                _write_hits(hits, scratch / table)


def _escaped(species: str) -> str:
    """A species' name as part of a file's, in which `_to_` and `.` have a meaning."""
    return re.sub(r"(?<![^_])to(?![^_])", "t%6F", quote(species, safe=" ").replace(".", "%2E"))


def _ids_file(species: str) -> Path:
    return Path(_escaped(species) + IDS_SUFFIX)


def _tables(pair: Pair) -> list[Path]:
    a, b = map(_escaped, pair)
    return [Path(a + b, f"{a}_to_{b}.txt"), Path(a + b, f"{b}_to_{a}.txt")]


def _write_hits(hits: Hits, path: Path) -> None:
    """BLAST's 12 columns, best hit first. The eight that describe the alignment are 0."""
    table = hits.table.sort_values(["a", "bit_score"], ascending=[True, False], kind="stable")
    rows = zip(
        hits.queries.names["id"].to_numpy()[table["a"]],
        hits.subjects.names["id"].to_numpy()[table["b"]],
        table["evalue"].to_list(),
        table["bit_score"].to_list(),
        strict=True,
    )
    unused = "\t0" * 8
    with path.open("w", encoding="utf-8", newline="") as handle:
        handle.writelines(f"{a}\t{b}{unused}\t{e:.3g}\t{bits:.1f}\n" for a, b, e, bits in rows)
