"""Opening the results of earlier formats. The user's own object is never changed."""

import anndata as ad

from cellkin import keys
from cellkin.errors import InputError
from cellkin.io.store.graphs import set_graphs

SLOTS = ("obs", "var", "obsm", "varm", "obsp", "varp", "uns")


def from_format_1(joint: ad.AnnData, name: str, in_place: bool) -> ad.AnnData:
    """Format 1 kept the stitched graph in `connectivities`, and had no models and no totals."""
    stitched = joint.obsp.get(keys.CONNECTIVITIES)
    if stitched is None or (stitched.nnz and not (stitched != stitched.T).nnz):
        raise InputError(
            f"{name} is of format 1, and its stitched graph in obsp['connectivities'] is gone, as "
            "after scanpy.pp.neighbors. Use the file that cellkin wrote, or map again."
        )
    if not in_place:
        slots = {slot: getattr(joint, slot) for slot in SLOTS}
        tables = {slot: slots.pop(slot).copy(deep=False) for slot in ("obs", "var")}
        joint = ad.AnnData(joint.X, **tables, **{slot: dict(own) for slot, own in slots.items()})
    set_graphs(joint, stitched, int(joint.uns[keys.RUN]["parameters"]["k"]))
    joint.uns[keys.RUN] = {**joint.uns[keys.RUN], "format_version": 2}
    return joint
