"""Preparing atlases and aligning pairs as tasks, each kept so that a stopped run resumes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from scipy.sparse import csr_array

from cellkin.core.atlas.landmarks import Landmarks
from cellkin.core.atlas.placement import Placement
from cellkin.core.atlas.prepare import Hints, PreparedAtlas, prepare
from cellkin.core.atlas.sam import read_genes
from cellkin.core.compute import matrices
from cellkin.core.compute.scheduler import run_tasks
from cellkin.core.pair.loop import Aligned, align_pair
from cellkin.core.pair.model import PairModel
from cellkin.core.parameters import PAPER, Parameters
from cellkin.errors import InputError
from cellkin.homology.sources import Pair
from cellkin.io.atlas.counts import Expression
from cellkin.io.store.cache import Cache, content_key
from cellkin.pipeline.inputs import Species
from cellkin.progress import log

TASKS_AT_ONCE = 4  # much of a task runs on one thread, but each holds a few hundred MB


class Tasks:
    """The slow steps of one run."""

    def __init__(
        self, species: Mapping[str, Species], parameters: Parameters, seed: int, cache: Cache
    ) -> None:
        self.species, self.parameters, self.seed, self.cache = species, parameters, seed, cache
        per_atlas = replace(parameters, k=PAPER.k, iterations=PAPER.iterations)
        self.keys = {
            name: content_key(
                one.atlas.expression.checksum,
                one.atlas.expression.shape,
                per_atlas,
                seed,
                *vars(one.hints).values(),
            )
            for name, one in species.items()
        }

    def prepare(self) -> tuple[dict[str, PreparedAtlas], dict[str, Placement]]:
        calls = {
            name: (one.atlas.expression, self.parameters, self.seed, one.hints)
            for name, one in self.species.items()
        }
        done = self._run("atlas", _prepare, calls, self.keys, _pack_atlas, self._unpack_atlas)
        prepared = {name: one[0] for name, one in done.items()}
        return prepared, {name: one[1] for name, one in done.items()}

    def align(
        self, prepared: Mapping[str, PreparedAtlas], graphs: Mapping[Pair, csr_array]
    ) -> dict[Pair, Aligned]:
        calls = {
            (a, b): (prepared[a], prepared[b], graph, self.parameters)
            for (a, b), graph in graphs.items()
        }
        keys = {
            (a, b): content_key(self.keys[a], self.keys[b], self.parameters, *matrices.parts(graph))
            for (a, b), graph in graphs.items()
        }
        return self._run(
            "pair", align_pair, calls, keys, _pack_pair, lambda _, entry: _unpack_pair(entry)
        )

    def _run[Name](
        self,
        kind: str,
        function: Callable[..., Any],
        calls: Mapping[Name, tuple],
        keys: Mapping[Name, str],
        pack: Callable[[Any], dict[str, Any]],
        unpack: Callable[[Name, dict[str, Any]], Any],
    ) -> dict[Name, Any]:
        done = {}
        for name in calls:
            if entry := self.cache.load(kind, keys[name]):
                who = " and ".join(name) if isinstance(name, tuple) else name
                log.info("%s: reusing earlier work", who)
                done[name] = unpack(name, entry)
        left = [name for name in calls if name not in done]
        results = run_tasks(
            function,
            [calls[name] for name in left],
            lambda number, result: self.cache.save(kind, keys[left[number]], pack(result)),
            at_once=TASKS_AT_ONCE,
            name=f"Working through each {kind}",
        )
        done.update(zip(left, results, strict=True))
        return {name: done[name] for name in calls}

    def _unpack_atlas(self, name: str, entry: dict[str, Any]) -> tuple[PreparedAtlas, Placement]:
        placed, landmarks = _take(entry, "all_"), Landmarks(**_take(entry, "landmark_"))
        expression, genes = read_genes(
            self.species[name].atlas.expression, entry["cells"], self.parameters
        )
        batches = entry.pop("batches", None)
        prepared = PreparedAtlas(
            expression=expression, genes=genes, landmarks=landmarks, batches=batches, **entry
        )
        return prepared, Placement(**placed)


def _prepare(
    expression: Expression, parameters: Parameters, seed: int, hints: Hints
) -> tuple[PreparedAtlas, Placement]:
    try:
        return prepare(expression, expression.filled, parameters, seed, hints)
    except InputError as error:
        raise InputError(f"In {expression.counts.who}: {error}") from error


def _pack_atlas(done: tuple[PreparedAtlas, Placement]) -> dict[str, Any]:
    # Expression is read again rather than stored twice.
    learnt = vars(done[0]) | dict.fromkeys(["expression", "genes", "landmarks"])
    for prefix, part in (("all_", done[1]), ("landmark_", done[0].landmarks)):
        learnt |= {prefix + name: value for name, value in vars(part).items()}
    return learnt


def _take(entry: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Remove the part that was packed under a prefix."""
    return {
        key.removeprefix(prefix): entry.pop(key) for key in list(entry) if key.startswith(prefix)
    }


def _pack_pair(pair: Aligned) -> dict[str, Any]:
    forward, back = pair.model.edges
    return vars(pair) | {"model": None, "forward": forward, "back": back, "k": pair.model.k}


def _unpack_pair(entry: dict[str, Any]) -> Aligned:
    model = PairModel((entry["forward"], entry["back"]), int(entry["k"]))
    history, borrowed = entry["history"].tolist(), tuple(entry["borrowed"].tolist())
    return Aligned(model, entry["correlation"], history, borrowed)
