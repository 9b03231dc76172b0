import sys
from itertools import count
from pathlib import Path

import anndata as ad
import pandas as pd
import pytest
from hypothesis import settings

import cellkin as ck
from cellkin import cli

DEMO = Path(ck.__file__).parent / "demo"
DATA = Path(__file__).parent / "data"
MAPS = DATA / "maps"
SHARED = Path(__file__).parents[2] / "shared" / "data"
SPECIES = ("human", "mouse")
AWKWARD = {
    "beta": "<script>alert(1)</script>",
    "alpha": "T/NK; 2",
    "delta": "=1+1",
    "ductal": "é $x^$ _",
    "gamma": "-1",
    "macrophage": 'a "quoted", & #name',
    "Ins2": "</script><img src=x>",
}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The whole public data sets, which are too large to commit."""
    if not SHARED.exists():
        pytest.skip("the whole data sets are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def demo():
    """The demo's atlases. Tests copy before they change them."""
    return {name: ad.read_h5ad(DEMO / f"{name}.h5ad") for name in SPECIES}


@pytest.fixture(scope="session")
def small(demo):
    """Every fourth cell, for tests that align many times."""
    return {name: atlas[::4].copy() for name, atlas in demo.items()}


@pytest.fixture(scope="session")
def homology(demo):
    return ck.homology.read(MAPS, genes=demo)


@pytest.fixture(scope="session")
def joint(demo, homology):
    return ck.tl.align(demo, homology, labels="cell_type")


@pytest.fixture(scope="session")
def report_folder(joint, tmp_path_factory):
    """The report of a result whose labels and one gene's symbol look like code."""
    awkward, out = joint.copy(), tmp_path_factory.mktemp("report")
    awkward.obs["odd"] = awkward.obs["cell_type"].cat.rename_categories(AWKWARD)
    awkward.var["symbol"] = awkward.var["symbol"].replace("Ins2", AWKWARD["Ins2"])
    ck.report.write(
        awkward, out, "odd", sample="batch", gene_sets={"hormones": ["INS", "GCG", "SST"]}
    )
    return out


@pytest.fixture(scope="session")
def quick(small, homology):
    """Align the small atlases, with some of them or some options replaced."""

    def align(atlases=None, table=homology, **options):
        return ck.tl.align(small | (atlases or {}), table, **{"graph_only": True} | options)

    return align


@pytest.fixture(scope="session")
def baseline(quick):
    return quick()


@pytest.fixture(scope="session")
def small_files(small, tmp_path_factory):
    """The small atlases as arguments of `cellkin map`."""
    folder = tmp_path_factory.mktemp("atlases")
    for name, atlas in small.items():
        atlas.write_h5ad(folder / f"{name}.h5ad")
    return [f"{name}={folder / name}.h5ad" for name in small]


@pytest.fixture
def cellkin(monkeypatch, capsys):
    """Run the command line, and return its status, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cellkin", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return (stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(params=["api", "cli"])
def either(request, cellkin, small, tmp_path, caplog):
    """Align the small atlases as `quick` does, once in Python and once on the command line."""
    caplog.set_level("INFO", "cellkin")
    numbers = count()

    def argument(value):
        path = tmp_path / f"input{next(numbers)}"
        if isinstance(value, ad.AnnData):
            value.copy().write_h5ad(value := path.with_suffix(".h5ad"))
        elif isinstance(value, pd.DataFrame):
            value.to_csv(value := path.with_suffix(".csv"), index=False)
        return str(value)

    def spelt(value):
        if not isinstance(value, dict):
            return map(argument, value if isinstance(value, list) else [value])
        return [f"{key}={argument(one)}" if key else argument(one) for key, one in value.items()]

    def align(atlases=None, homology=MAPS, graph_only=True, **options):
        atlases = {
            name: atlas for name, atlas in (small | (atlases or {})).items() if atlas is not None
        }
        out = tmp_path / f"out{next(numbers)}"
        if request.param == "api":
            ck.tl.align(
                atlases, homology, graph_only=graph_only, out=out / "result.h5ad", **options
            )
        else:
            given = (options | {"homology": [] if homology is None else homology}).items()
            flags = [
                f"--{key.replace('_', '-')}={one}" for key, value in given for one in spelt(value)
            ]
            status, _, err = cellkin(
                "map", *spelt(atlases), *flags, *["--graph-only"] * graph_only, "-o", out
            )
            if status == 2:
                raise ck.InputError(err)
            assert status == 0
        return ad.read_h5ad(out / "result.h5ad")

    return align


def graph_gap(first, second):
    """The largest difference between two results' edge weights."""
    return abs(first.obsp["stitched"] - second.obsp["stitched"]).max()
