"""Large atlases, resuming, and Dask."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import anndata as ad
import numpy as np
import pytest
from conftest import DEMO, MAPS, graph_gap
from scipy import sparse
from test_verdicts import accuracy

import cellkin as ck
from cellkin.core.compute import matrices, neighbors, scheduler
from cellkin.io.atlas import counts as io_counts
from cellkin.io.atlas import on_disk
from cellkin.io.atlas import reading as atlas_module
from cellkin.pipeline import memory, tasks


def test_approximate_neighbors_have_high_recall_and_repeat():
    rng = np.random.default_rng(0)
    vectors = matrices.unit_rows(
        rng.normal(size=(6000, 20)) + 2 * rng.normal(size=(8, 20))[rng.integers(8, size=6000)]
    )
    found, again = (neighbors.approximate(vectors, 15, np.random.default_rng(1)) for _ in range(2))
    exact = neighbors.nearest(vectors, vectors, 15).cells
    assert 0.95 <= (found[:, :, None] == exact[:, None]).any(axis=1).mean() < 1
    assert np.array_equal(found, again)


def test_a_sampled_run_places_every_cell(demo, homology, joint, tmp_path):
    sampled = ck.tl.align(
        demo, homology, sample_size=450, labels="cell_type", out=tmp_path / "r.h5ad"
    )
    assert (sampled.obs["alignment"] > 0).all()
    assert sampled.obs["cluster"].notna().all()
    assert accuracy(sampled) > accuracy(joint) - 0.02
    assert (sampled.obsp["within_species"].sum(axis=1) == 19).all()
    assert len(np.unique(sampled.obsm["X_umap"], axis=0)) == sampled.n_obs
    assert "INS" in set(ck.report.write(sampled, tmp_path)["gene_pairs"]["gene_a"])


def test_a_type_of_one_cell_in_a_thousand_is_matched(demo, homology):
    rng, human = np.random.default_rng(0), demo["human"]
    rare = (human.obs["cell_type"] == "endothelial").to_numpy()
    rows = np.r_[rng.choice(np.flatnonzero(~rare), 11_988), np.flatnonzero(rare)[:12]]
    counts = human.X[rows]
    counts.data = rng.poisson(counts.data).astype(np.float32)
    large = ad.AnnData(counts, human.obs.iloc[rows].set_axis(map(str, range(len(rows)))), human.var)
    joint = ck.tl.align(
        demo | {"human": large}, homology, sample_size=2500, labels="cell_type", graph_only=True
    )
    row = ck.tl.matches(joint).query("species == 'human' and type == 'endothelial'").iloc[0]
    assert (row["verdict"], row["best_match"]) == ("one match", "endothelial")


@pytest.mark.parametrize("name", ["atlas.h5ad", "atlas.zarr"])
def test_streaming_in_blocks_equals_memory(quick, small, baseline, tmp_path, monkeypatch, name):
    monkeypatch.setattr(io_counts, "CELLS_PER_BLOCK", 50)
    monkeypatch.setattr(io_counts, "MAX_CACHED", 0)
    getattr(small["human"], f"write_{name[-4:]}")(tmp_path / name)
    streamed = quick({"human": tmp_path / name}, out=tmp_path / "result.h5ad").to_memory()
    assert graph_gap(streamed, baseline) == 0
    assert (streamed.X != baseline.X).nnz == 0


def test_cache_resumes_by_content(quick, small, demo, homology, baseline, tmp_path, monkeypatch):
    calls = []
    for name in ("prepare", "align_pair"):
        real = getattr(tasks, name)
        monkeypatch.setattr(
            tasks, name, lambda *a, real=real, name=name: calls.append(name) or real(*a)
        )

    def work(*arguments, **options):
        calls.clear()
        joint = quick(*arguments, cache=tmp_path, **options)
        return (calls.count("prepare"), calls.count("align_pair")), joint

    assert work()[0] == (2, 1)
    counts, resumed = work()
    assert (counts, graph_gap(resumed, baseline)) == ((0, 0), 0)
    assert work({"more": demo["human"][1::4]}, {None: homology, ("human", "more"): "same"})[0] == (
        1,
        2,
    )
    assert work(k=10)[0] == (0, 1)
    assert work(batch={"mouse": "batch"})[0] == (1, 1)
    changed = small["mouse"].copy()
    changed.X.data[0] += 1
    assert work({"mouse": changed})[0] == (1, 1)
    assert work({"mouse": changed}, homology[1:])[0] == (0, 1)
    for entry in (tmp_path / ".cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:-100])
    assert work({"mouse": changed}, homology[1:])[0] == (2, 1)


def test_a_run_that_cannot_fit_is_refused_before_its_cells_are_read(quick, small, monkeypatch):
    monkeypatch.setattr(memory, "_limits", lambda: [9e12, 2e9])
    monkeypatch.setattr(atlas_module, "Expression", None)
    tall = ad.AnnData(
        sparse.vstack(
            [small["human"].X, sparse.csr_matrix((10**6, small["human"].n_vars))]
        ).tocsr(),
        var=small["human"].var,
    )
    with pytest.raises(
        ck.InputError, match=r"needs about .* GB of memory, and 2.0 GB is available.*out=PATH"
    ):
        quick({"human": tall})


def test_unreachable_scheduler_is_named(quick, monkeypatch):
    monkeypatch.setattr(scheduler, "CONNECT_SECONDS", 1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ck.InputError, match="Cannot reach a Dask scheduler"):
            quick(scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers on this machine: its address, and the workers by name."""
    dask, file = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    common = [
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        file,
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    leader = subprocess.Popen([*dask, "scheduler", "--port", "0", *common], cwd=tmp_path)
    worker = [*dask, "worker", "--nthreads", "1", "--no-nanny", *common]
    workers = {name: subprocess.Popen([*worker, "--name", name], cwd=tmp_path) for name in "ab"}
    try:
        deadline = time.monotonic() + 120
        while not (file.exists() and file.stat().st_size) and time.monotonic() < deadline:
            time.sleep(0.1)
        yield json.loads(file.read_text())["address"], workers
    finally:
        for process in (leader, *workers.values()):
            process.kill()
            process.wait()


def test_dask_gives_the_same_even_if_a_worker_is_killed(
    cluster, cellkin, small_files, quick, baseline, tmp_path
):
    from concurrent.futures import ThreadPoolExecutor

    from distributed import Client

    address, workers = cluster
    with Client(address, set_as_default=False) as client, ThreadPoolExecutor() as pool:
        client.wait_for_workers(2, timeout=120)
        sequences = {name: DEMO / f"{name}.fa.gz" for name in ("human", "mouse")}
        assert ck.homology.search(sequences, scheduler=client).equals(ck.homology.search(sequences))

        arguments = (
            "--homology",
            MAPS,
            "--graph-only",
            "--scheduler",
            address,
            "-o",
            tmp_path / "out",
        )
        assert cellkin("map", *small_files, *arguments)[0] == 0
        assert graph_gap(ad.read_h5ad(tmp_path / "out/result.h5ad"), baseline) == 0

        names = {
            worker: info["name"] for worker, info in client.scheduler_info()["workers"].items()
        }
        run, busy = pool.submit(quick, scheduler=client), []
        while not (busy or run.done()):
            busy = [
                w
                for w, keys in client.processing().items()
                if any("on_worker" in key for key in keys)
            ]
        workers[names[busy[0]]].kill()
        assert ck.tl.type_scores(run.result()).equals(ck.tl.type_scores(baseline))


@pytest.mark.skipif(sys.platform != "linux", reason="needs cgroups")
def test_a_containers_limit_is_found(tmp_path, monkeypatch):
    (tmp_path / "self").write_text("0::/job/step\n")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/memory.max").write_text("12345\n")
    (tmp_path / "job/step/memory.max").write_text("max\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "self")
    monkeypatch.setattr(memory, "CONTROL_GROUPS", tmp_path)
    assert min(memory._limits()) == 12345


def test_max_memory_overrides_what_the_machine_seems_to_have(either, monkeypatch):
    monkeypatch.setattr(memory, "_limits", lambda: [1e6])
    with pytest.raises(ck.InputError, match="--max-memory"):
        either()
    assert either(max_memory=5).n_obs


def test_a_csc_file_is_not_loaded_before_the_memory_check(quick, small, tmp_path, monkeypatch):
    ad.AnnData(small["human"].X.tocsc(), var=small["human"].var).write_h5ad(tmp_path / "a.h5ad")
    monkeypatch.setattr(on_disk, "read_element", None)
    with pytest.raises(ck.InputError, match="needs about"):
        quick({"human": tmp_path / "a.h5ad"}, max_memory=0.1)


def test_a_task_that_fails_or_kills_its_workers_gives_one_message(cluster):
    from distributed import Client

    with Client(cluster[0], set_as_default=False) as client, scheduler.use_scheduler(client, 1):
        client.wait_for_workers(2, timeout=120)
        with pytest.raises(ck.InputError, match=r"failed on a Dask worker.*ZeroDivisionError"):
            scheduler.run_tasks(divmod, [(1, 1), (1, 0)])
        client.run_on_scheduler(
            lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0)
        )
        with pytest.raises(ck.InputError, match=r"killed every Dask worker.*--memory-limit"):
            scheduler.run_tasks(os._exit, [(1,)])


@pytest.mark.skipif(os.name != "posix", reason="needs bash")
def test_the_slurm_recipe_runs_as_printed(demo, tmp_path):
    page = (Path(__file__).parents[1] / "docs/scale.md").read_text(encoding="utf-8")
    script = re.search(r"```sh\n(#!/bin/bash.*?)```", page, re.DOTALL)[1]
    for name, atlas in demo.items():
        atlas[::4].copy().write_h5ad(tmp_path / f"{name}.h5ad")
    (tmp_path / "maps").symlink_to(MAPS)
    one_node = 'srun() { exec "$@"; }; hostname() { echo 127.0.0.1; }\n'
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run = subprocess.run(
        ["bash", "-c", one_node + script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (run.returncode, (tmp_path / "out/report.html").exists()) == (0, True), run.stderr
