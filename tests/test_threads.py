"""One bounded pool, which leaves the user's process as it was."""

import threading
import warnings

import pytest
from conftest import DATA, DEMO, MAPS

import cellkin as ck
from cellkin.core.compute import threads


@pytest.mark.parametrize("count", [1, 3, 5])
def test_nested_work_runs_on_just_the_threads_asked_for(count):
    together = threading.Barrier(count, timeout=30)  # passes only if that many work at once

    def inner(_):
        together.wait()
        return threading.get_ident()

    with threads.use_threads(count):
        assert threads.thread_count() == count
        first = threads.map_threads(inner, range(count))
        nested = threads.map_threads(
            lambda _: threads.map_threads(lambda _: threading.get_ident(), range(50)), range(50)
        )
    assert len({*first, *(one for row in nested for one in row)}) == count


def test_an_error_in_nested_work_reaches_the_caller():
    with threads.use_threads(3), pytest.raises(ZeroDivisionError):
        threads.map_threads(
            lambda n: threads.map_threads(lambda m: 1 / (m - n), range(9)), range(9)
        )


def test_report_keeps_to_its_threads(cellkin, tmp_path, monkeypatch):
    sizes, real = set(), threads.ThreadPoolExecutor
    monkeypatch.setattr(
        threads, "ThreadPoolExecutor", lambda n, name: sizes.add(n) or real(n, name)
    )
    assert cellkin("report", DATA / "result_v1.h5ad", "-o", tmp_path, "--threads", 7)[0] == 0
    assert sizes == {7}


def test_a_run_leaves_no_filter_that_ignores_everything():
    def blanket():
        return [one for one in warnings.filters if one[:3] == ("ignore", None, Warning)]

    atlases = {name: DEMO / f"{name}.h5ad" for name in ("human", "mouse")}
    ck.tl.align(atlases, MAPS, graph_only=True, threads=4, iterations=1)
    assert not blanket()
