"""Whether a file's word for a species, such as `Mmus` or `10090`, is the user's word for it."""

import re

# Those whose gene symbols are shared with a relative, so that the genes alone cannot tell.
ORGANISMS = (
    "human homo sapiens 9606",
    "chimpanzee pan troglodytes 9598",
    "macaque macaca mulatta 9544",
    "marmoset callithrix jacchus 9483",
    "mouse mus musculus 10090",
    "rat rattus norvegicus 10116",
    "pig sus scrofa 9823",
    "cow bos taurus 9913",
    "dog canis familiaris 9615",
    "chicken gallus gallus 9031",
    "frog xenopus tropicalis 8364",
    "zebrafish danio rerio 7955",
)
_NAMES = {
    common: {common, genus, species, taxon, genus[0] + species, genus[0] + species[:3]}
    for common, genus, species, taxon in map(str.split, ORGANISMS)
}
_INITIALS = {
    common: genus[0] + species[0] for common, genus, species, _ in map(str.split, ORGANISMS)
}


def words(title: str) -> set[str]:
    """The words and numbers of `Gene1Symbol` or `human_gene`, in lower case."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", title)}


def organisms_in(title: str) -> set[str]:
    """The known organisms that a short title names."""
    own = words(title) if title.count(" ") < 4 else set()
    return {common for common, names in _NAMES.items() if names & own}


def resembles(title: str, species: str) -> bool:
    """Whether a title is likely to stand for this species, as `hu`, `hs` and `human_symbol` do."""
    organisms, title, name = organisms_in(species), title.strip(), species.lower()
    return (
        words(species) <= words(title)
        or (len(title) > 1 and name.startswith(title.lower()))
        or bool(organisms & organisms_in(title))
        or any(_INITIALS[one] in words(title) for one in organisms)
    )


def contradicts(title: str, species: str) -> bool:
    """Whether both name known organisms, and not the same."""
    ours, theirs = organisms_in(species), organisms_in(title)
    return bool(ours and theirs and not ours & theirs)
