"""The replay: it stores the newest samples on the kernels' device, and draws training batches."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wallzero._support.arrays import Integers
from wallzero._support.runtime import Runtime
from wallzero.game.batch import mark_legal
from wallzero.game.encoding import FITS, HORIZONTAL, OPEN_RIGHT, THREAT, VERTICAL, encode
from wallzero.game.state import PACKED_WORDS, PAWN_ACTIONS, PAWN_COLUMNS, PAWN_ROWS
from wallzero.training.reanalysis import Revisions
from wallzero.training.settings import Settings
from wallzero.training.targets import FUTURE_PLANES, PackedSamples, Shard, on_host

_BETWEEN_COLUMNS = (HORIZONTAL, VERTICAL, OPEN_RIGHT, *range(FITS, THREAT))
"""The planes of features between two columns, which are stored in the left column of the two."""


class Batch(NamedTuple):
    planes: Tensor  # int8 [batch, size, size, planes]
    is_legal: Tensor  # [batch, actions]
    state: Tensor  # [batch, 3], never mirrored
    policy: Tensor  # float16 [batch, actions]
    outcome: Tensor  # [batch, 3]: the chances of a win, a draw and a loss
    search_value: Tensor
    game: Tensor
    action: Tensor
    margin: Tensor
    future: Tensor  # uint8 [batch, size, size, FUTURE_PLANES]: 0 or 1


def row_bytes(settings: Settings) -> int:
    return sum(column.nbytes for column in _empty_rows(1, settings, torch.device("cpu")).values())


def _empty_rows(rows: int, settings: Settings, device: torch.device) -> dict[str, Tensor]:
    """Allocate the columns of `PackedSamples`. Planes and legal moves are computed later."""
    columns: dict[str, tuple[torch.dtype, *tuple[int, ...]]] = {
        "state": (torch.int64, PACKED_WORDS),
        "policy": (torch.float16, settings.actions),
        "search_value": (torch.float32,),
        "game_return": (torch.float32,),
        "is_drawn": (torch.bool,),
        "game": (torch.int64,),
        "action": (torch.int64,),
        "margin": (torch.float32,),
        "future": (torch.uint8, settings.size, settings.size),
    }
    return {
        name: torch.empty(rows, *shape, dtype=dtype, device=device)
        for name, (dtype, *shape) in columns.items()
    }


class Replay:
    """A ring buffer of samples on the runtime's device.

    Positions are addressed by age, 0 being the newest, so what is drawn does not depend on where
    the ring happened to start: a continued run sees the batches of one never stopped.
    """

    def __init__(
        self,
        settings: Settings,
        runtime: Runtime,
        shards: Iterable[tuple[Shard, PackedSamples]] = (),
    ) -> None:
        self._settings, self.runtime = settings, runtime
        self.shards: dict[Shard, int] = {}  # the number of samples in each, oldest first
        self.window = settings.replay_size  # the newest samples that are kept; at most that
        self._next_row = self._stored = 0
        self._drawn = runtime.zeros((settings.batch_size,), np.int64)
        self._device = device = torch.as_tensor(self._drawn).device
        self._ring = _empty_rows(settings.replay_size, settings, device)
        self._bits = torch.arange(FUTURE_PLANES, dtype=torch.uint8, device=device)
        self._mirrored_planes, self._mirrored_future, self._mirrored_actions = (
            torch.tensor(order, device=device)
            for order in (
                mirrored_planes_order(settings.planes_shape),
                mirrored_planes_order((settings.size, settings.size, FUTURE_PLANES), (1, 2, 4, 5)),
                mirrored_actions_order(settings.size),
            )
        )
        for shard, samples in shards:
            self.add(shard, samples)

    def __len__(self) -> int:
        return min(self.window, self._stored)

    @property
    def newest(self) -> int:
        """The number of samples in the newest shard."""
        return next(reversed(self.shards.values()))

    def follow(self, settings: Settings) -> None:
        """Draw batches of the size that these settings ask for."""
        self._settings = settings
        self._drawn = self.runtime.zeros((settings.batch_size,), np.int64)

    def add(self, shard: Shard, samples: PackedSamples) -> None:
        """Add the newest shard, and forget those that lie wholly outside the window."""
        self.shards[shard] = len(samples.state)
        self._stored += len(samples.state)
        while self._stored - self.shards[oldest := next(iter(self.shards))] >= self.window:
            self._stored -= self.shards.pop(oldest)
        kept = samples.rows(slice(-self._settings.replay_size, None))
        self._next_row += len(kept.state)
        self._put(np.arange(len(kept.state))[::-1], kept)

    def samples(self, ages: Integers) -> PackedSamples:
        """Copy the samples of `ages` to the host."""
        return on_host(self._take(torch.from_numpy(self._rows(ages))))

    def revise(self, revisions: Revisions, iteration: int) -> dict[Shard, PackedSamples]:
        """Update samples with what reanalysis found. Return the changed shards, newly named."""
        samples, value = self.samples(revisions.age), revisions.value
        samples.game_return[:] += self._settings.reanalysis_weight * (value - samples.game_return)
        self._put(revisions.age, samples._replace(policy=revisions.policy, search_value=value))

        counts, self.shards, changed, end = self.shards, {}, {}, self._stored
        for shard, count in counts.items():
            # The ring may have overwritten the start of the oldest shard.
            ages = np.arange(end - count, min(end, self._settings.replay_size))[::-1]
            is_changed = np.isin(ages, revisions.age).any()
            name = Shard(shard.iteration, iteration) if is_changed else shard
            if is_changed:
                changed[name] = self.samples(ages)
            self.shards[name], end = count, end - count
        return changed

    def draw_ages(self, random: np.random.Generator) -> Integers:
        """Draw the ages of one batch, taking `recent_share` of them from the newest shard."""
        size, newest = self._settings.batch_size, self.newest or len(self)
        is_recent = np.arange(size) < int(self._settings.recent_share * size)
        return random.integers(np.where(is_recent, min(newest, len(self)), len(self)))

    def choose(self, ages: Integers) -> None:
        """Select the `batch_size` samples that the next call of `batch` returns."""
        self.runtime.write(self._drawn, self._rows(ages))

    def batch(self) -> Batch:
        """Build the batch that `choose` selected. With `mirror`, every second row is mirrored.

        Nothing is read back from the device, so a CUDA graph can capture this.
        """
        settings, runtime = self._settings, self.runtime
        drawn = self._take(torch.as_tensor(self._drawn))
        state = torch.as_tensor(drawn.state)
        planes = runtime.zeros((len(state), *settings.planes_shape), np.int8)
        encode(runtime.adopt(state), planes, runtime)
        is_legal = runtime.zeros((len(state), settings.actions), bool)
        runtime.launch(mark_legal, len(state), runtime.adopt(state), is_legal)
        columns = drawn._asdict() | {
            "planes": planes,
            "is_legal": is_legal,
            "outcome": drawn.outcome_targets(settings.value_lambda),
            "future": torch.as_tensor(drawn.future)[..., None] >> self._bits & 1,
        }
        batch = Batch._make(torch.as_tensor(columns[name]) for name in Batch._fields)
        if settings.mirror:
            for column, order in (
                (batch.planes.flatten(1), self._mirrored_planes),
                (batch.future.flatten(1), self._mirrored_future),
                (batch.is_legal, self._mirrored_actions),
                (batch.policy, self._mirrored_actions),
            ):
                column[::2] = column[::2].index_select(1, order)
            batch.action[::2] = self._mirrored_actions[batch.action[::2]]
        return batch

    def _rows(self, ages: Integers) -> Integers:
        return (self._next_row - 1 - ages) % self._settings.replay_size

    def _take(self, rows: Tensor) -> PackedSamples:
        return PackedSamples._make(self._ring[name][rows] for name in PackedSamples._fields)

    def _put(self, ages: Integers, samples: PackedSamples) -> None:
        rows = torch.from_numpy(self._rows(ages)).to(self._device)
        for name, column in samples._asdict().items():
            self._ring[name][rows] = torch.as_tensor(column, device=self._device)


def mirrored_planes_order(
    shape: tuple[int, int, int], between_columns: Iterable[int] = _BETWEEN_COLUMNS
) -> Integers:
    """Indices into flattened planes that give the planes of the left-right mirror image."""
    indices = np.arange(np.prod(shape)).reshape(shape)
    mirrored, between = indices[:, ::-1].copy(), [k for k in between_columns if k < shape[2]]
    mirrored[..., between] = np.roll(mirrored[..., between], -1, axis=1)
    return mirrored.reshape(-1)


def mirrored_actions_order(size: int) -> Integers:
    """The mirror image of each action."""
    offsets = list(zip(PAWN_ROWS, PAWN_COLUMNS, strict=True))
    pawn = [offsets.index((row, -column)) for row, column in offsets]
    slots = np.arange(2 * (size - 1) ** 2).reshape(-1, size - 1)[:, ::-1]
    return np.concatenate([pawn, PAWN_ACTIONS + slots.reshape(-1)])
