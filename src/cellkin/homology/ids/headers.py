"""The candidate names in a FASTA header or an annotation record. The atlas decides which count."""

import re
from random import Random

import pandas as pd

# The names that are worth a field of their own. The first pattern that fits a header gives its value.
PATTERNS = {
    "gene": [
        r"\s\[?gene[:=]([^\s\];]+)",  # Ensembl, RefSeq CDS, WormBase, VEuPathDB, gffread
        r"^\S*\|(ENS[A-Z]*G\d[^|\s]*)",  # GENCODE
        r"\[GeneID=(\d+)",  # NCBI Datasets
        r"\bparent=(FBgn\d+)",  # FlyBase
        r"(TRINITY.DN\d+.c\d+.g\d+)",
        r"((?:TR\d+\|)?c\d+_g\d+(?=_i\d)|comp\d+_c\d+(?=_seq\d))",  # older Trinity
        r"\s(?:GENE\.)?(\S+)~~",  # TransDecoder
        r"^\S+\s+(\S+)\s*$",  # a second word and no more, as in StringTie's transcripts
    ],
    "symbol": [
        r"\s(?:GN|gene_symbol|gene_name|locus|Symbols)(?:=|: ?)([^\s,|;]+)",
        r"^ENS\S*\|([^|\s]+)\|\d+(?:\||\s|$)",  # GENCODE: before the length
        r"^\S+ (\S+) \[organism=",  # NCBI Datasets
        r"\(([^()\s]+)\), (?:transcript variant|(?:partial )?mRNA)",  # RefSeq transcripts
        r"\bname=(\S+)-[PR][A-Z]+;",  # FlyBase
    ],
    "synonym": [r"\sSymbols: [^,|]+, ([^\s,|]+)"],  # TAIR
    "transcript": [r"^(\S+)(?:\.p\d+|\|m\.\d+)(?:\s|$)", r"\stranscript[:=](\S+)"],
    "locus": [  # an id without its isoform
        r"^(\S+?)(?:[._-](?:[tmpiTP]|seq|mRNA-?|[RP](?=[A-Z]))(?:\d+|[A-Z]))+(?:\s|$)",
        r"^(\w+\.t?\d+)[a-z](?:\.\d+)?(?:\s|$)",  # WormBase
    ],
}
_COMPILED = {field: [re.compile(p) for p in patterns] for field, patterns in PATTERNS.items()}
_ATTRIBUTE = re.compile(r"[\s\[;|](\w+)(?:=|: ?)([^\s;,|\]]+)")
_RECORD_ATTRIBUTE = re.compile(r'([^\s=;]+)[= ]\s*(?:"([^"]*)"\s*(?=;|$)|([^;]*))')
_NUMBER = re.compile(r"[\d.-]*")
MAX_HEADER, MAX_PARTS = 2000, 8  # characters, and parts between bars, that are looked at
SPREAD = 1000  # headers; trying a pattern on these first spares most of the work on large files


def header_fields(headers: list[str]) -> pd.DataFrame:
    """Each header's id, which is its first word, and a column for every other name that any has."""
    fields = {"id": [header.split(maxsplit=1)[0] if header.strip() else "" for header in headers]}
    # A bare symbol holds no other name, and most tables have little else.
    starts = {n: header[:MAX_HEADER] for n, header in enumerate(headers) if not header.isalnum()}
    spread = Random(0).sample(list(starts.values()), min(len(starts), SPREAD))
    for field, patterns in (_COMPILED | _other_patterns(spread[: SPREAD // 2])).items():
        values = [""] * len(headers)
        for pattern in (pattern for pattern in patterns if any(map(pattern.search, spread))):
            for number, header in starts.items():
                if not values[number] and (found := pattern.search(header)):
                    values[number] = found[1]
        if any(values) and values not in fields.values():
            fields[field] = values
    return pd.DataFrame(fields, dtype=object)


def _other_patterns(headers: list[str]) -> dict[str, list[re.Pattern[str]]]:
    """Any `key=value`, and any part between bars, that differs between headers as a name would."""
    keys = dict.fromkeys(key for header in headers for key, _ in _ATTRIBUTE.findall(header))
    patterns = {key: rf"[\s\[;|]{key}(?:=|: ?)([^\s;,|\]]+)" for key in list(keys)[:50]}
    if any("|" in header for header in headers):
        patterns |= {f"part {n + 1}": rf"^(?:[^|]*\|){{{n}}} ?([^|\s]+)" for n in range(MAX_PARTS)}
    kept = {}
    for key, pattern in zip(patterns, map(re.compile, patterns.values()), strict=True):
        values = [found[1] for found in map(pattern.search, headers) if found]
        is_id = key.lower().endswith("id") or not all(map(_NUMBER.fullmatch, values))
        if (
            key not in ("id", "description", *PATTERNS)
            and is_id
            and 4 * len(set(values)) > len(values)
        ):
            kept[key] = [pattern]
    return kept


def record_fields(attributes: str) -> dict[str, str]:
    """The names in the last column of a GTF or GFF3 line."""
    return {
        key: quoted or bare.strip() for key, quoted, bare in _RECORD_ATTRIBUTE.findall(attributes)
    }
