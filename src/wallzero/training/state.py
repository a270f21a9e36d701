"""The state that a run needs to continue, and the record of that state in its checkpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from wallzero._support.arrays import Array
from wallzero.net.architecture import Factory
from wallzero.net.formats.archive import group_of, prefixed
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.net.formats.loading import with_factory
from wallzero.self_play.plies import Plies
from wallzero.self_play.rounds import Slots
from wallzero.training.targets import PackedSamples, Shard
from wallzero.workers.progress import Metrics


class Unfinished(NamedTuple):
    """The games of continuous self-play that are in progress."""

    slots: Slots
    plies: Plies  # [rounds, slots]: the plies that are not yet samples

    def arrays(self) -> dict[str, Array]:
        return prefixed({"slots": self.slots._asdict(), "plies": self.plies._asdict()})

    @classmethod
    def of(cls, arrays: dict[str, Array]) -> "Unfinished":
        return cls(Slots(**group_of(arrays, "slots")), Plies(**group_of(arrays, "plies")))


class Candidates(NamedTuple):
    """The networks of one iteration, whose gates are not yet decided."""

    latest: Checkpoint
    student: Checkpoint | None


class Totals(NamedTuple):
    """Counters of a run's progress. A run from before 0.2.0 starts counting when continued."""

    positions: int = 0  # played so far
    began_at: int = 0  # the positions of the checkpoint that the run began from
    rated_at: int = 0  # the positions at the last rating
    elo: int = 600  # the last rating, or at first a guess
    has_caught_up: bool = False  # the network has scored half against its teacher


class RunState(NamedTuple):
    latest: Checkpoint
    best: Checkpoint
    shards: Sequence[Shard] = ()
    unfinished: Unfinished | None = None
    student: Checkpoint | None = None
    candidates: Candidates | None = None
    totals: Totals = Totals()
    unsaved: Mapping[Shard, PackedSamples] = {}  # the shards that this iteration made or changed

    @property
    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = self.latest.notes["run"]
        return record

    def with_factory(self, factory: Factory | None, holder: object) -> "RunState":
        def joined(checkpoint: Checkpoint) -> Checkpoint:
            return replace(checkpoint, network=with_factory(checkpoint.network, factory, holder))

        candidates = self.candidates and self.candidates._replace(
            latest=joined(self.candidates.latest)
        )
        return self._replace(
            latest=joined(self.latest), best=joined(self.best), candidates=candidates
        )

    def recorded(self, metrics: Metrics | None = None) -> "RunState":
        """Prepare the state for saving: list its parts and `metrics` in the latest checkpoint."""
        candidates = self.candidates
        record = {
            "best": self.best.iteration,
            "shards": [list(shard) for shard in self.shards],
            "metrics": metrics,
            "totals": self.totals._asdict(),
            "has_unfinished": self.unfinished is not None,
            "has_student": self.student is not None,
            "candidate": candidates and candidates.latest.iteration,
            "student_candidate": candidates and candidates.student and candidates.student.iteration,
        }
        latest = replace(self.latest, notes=self.latest.notes | {"run": record})
        is_best = self.best.iteration == latest.iteration
        return self._replace(latest=latest, best=latest if is_best else self.best)
