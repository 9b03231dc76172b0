"""The names that FASTA headers carry, in the styles of the usual sources."""

import re

import pandas as pd

# For each field, the first pattern that fits a header gives its value.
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
        r"\sGN=(\S+)",  # UniProt
        r"\s(?:gene_symbol|gene_name|locus)[:=](\S+)",
        r"^ENS\S*\|([^|\s]+)\|\d+(?:\||\s|$)",  # GENCODE: before the length
        r"^\S+ (\S+) \[organism=",  # NCBI Datasets
        r"\(([^()\s]+)\), (?:transcript variant|(?:partial )?mRNA)",  # RefSeq transcripts
        r"\bname=(\S+)-[PR][A-Z]+;",  # FlyBase
    ],
    "transcript": [
        r"\stranscript[:=](\S+)",
        r"^(?:\S*\|)?(ENS[A-Z]*T\d[^|\s]*)\|",
        r"^(\S+)(?:\.p\d+|\|m\.\d+)(?:\s|$)",  # TransDecoder
    ],
    "accession": [
        r"^(?:sp|tr)\|([^|\s]+)",
        r"\b(?:ref|gb|emb)\|([^|\s]+)",
        r"\[protein_id=([^\]]+)",
        r"^([^|\s]+)\|",
    ],
    "locus": [
        r"\[locus_tag=([^\]]+)",
        r"^(\S+?)(?:[._-](?:[tmpiTP]|seq|mRNA-?|[RP](?=[A-Z]))(?:\d+|[A-Z]))+(?:\s|$)",
    ],
}
_COMPILED = {field: [re.compile(p) for p in patterns] for field, patterns in PATTERNS.items()}
MAX_HEADER = 2000  # characters that are looked at


def header_fields(headers: list[str]) -> pd.DataFrame:
    """Each header's id, which is its first word, and a column for every field that any has."""
    fields = {"id": [header.split(maxsplit=1)[0] if header.strip() else "" for header in headers]}
    starts = [header[:MAX_HEADER] for header in headers]
    for field, patterns in _COMPILED.items():
        values = [""] * len(headers)
        # Trying a pattern on a spread of headers first spares most of the work on large files.
        spread = starts[:: 1 + len(starts) // 2000]
        for pattern in (pattern for pattern in patterns if any(map(pattern.search, spread))):
            for number, header in enumerate(starts):
                if not values[number] and (found := pattern.search(header)):
                    values[number] = found[1]
        if any(values):
            fields[field] = values
    return pd.DataFrame(fields, dtype=object)
