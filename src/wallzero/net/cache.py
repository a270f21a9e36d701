"""An exact cache of evaluations, which also merges the duplicates within a batch.

The whole position is the key, and the CPU network gives the same answer in any batch, so the cache
never changes a result. Each cache belongs to one network.
"""

from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Array, Integers
from wallzero._support.jit import kernel
from wallzero.game.state import PACKED_WORDS, hash_of, identity, is_blank
from wallzero.net.evaluator import Evaluate, Evaluations

DEFAULT_MEGABYTES = 128
_SETTLED = -1
_BUCKETS_AN_ENTRY = 2


class _Table(NamedTuple):
    """The cache's hash table. Entries are used in a ring, so memory is touched only as needed."""

    buckets: Integers  # the newest entry with each hash; its key may have been replaced since
    claimed: Integers  # [1]: entries handed out so far
    keys: Integers  # [entries, 3]
    evaluations: Evaluations  # by entry
    awaited: Integers  # [entries]: the miss of this batch that will fill the entry, or _SETTLED


class _Query(NamedTuple):
    states: Integers  # [rows, 3]
    evaluations: Evaluations  # by row
    sources: Integers  # [rows]: the miss that answers each row, or _SETTLED
    misses: Integers  # [rows, 3]: the distinct states that the network must see
    entries: Integers  # [rows]: the entry claimed for each miss


class CachedEvaluator:
    """An `Evaluator` that caches `network` and skips blank rows. 0 megabytes turns caching off."""

    def __init__(self, network: Evaluate, actions: int, megabytes: float):
        self._network = network
        self._actions, self.evaluated = actions, 0
        entry_bytes = 8 * (PACKED_WORDS + _BUCKETS_AN_ENTRY + 2) + 4 * (actions + 1)
        entries = int(megabytes * 2**20) // entry_bytes
        self._table = _Table(
            buckets=np.zeros(_BUCKETS_AN_ENTRY * entries, np.int64),
            claimed=np.zeros(min(1, entries), np.int64),
            keys=np.zeros((entries, PACKED_WORDS), np.int64),
            evaluations=self._room_for(entries),
            awaited=np.zeros(entries, np.int64),
        )

    def _room_for(self, rows: int) -> Evaluations:
        return Evaluations(np.empty((rows, self._actions), np.float32), np.empty(rows, np.float32))

    def __call__(self, states: Integers) -> Evaluations:
        batch = _Query(
            states,
            evaluations=self._room_for(len(states)),
            sources=np.empty(len(states), np.int64),
            misses=np.empty_like(states),
            entries=np.empty(len(states), np.int64),
        )
        if count := _look_up(self._table, batch):
            try:
                answers = self._network(batch.misses[:count])
            except BaseException:
                self._table.keys[:] = 0  # Entries were claimed that will never be filled.
                raise
            _settle(self._table, batch, answers)
            self.evaluated += count
        return batch.evaluations


@kernel
def _bucket(table: _Table, words: Integers) -> int:
    horizontal, vertical, rest = identity(words)
    return hash_of(horizontal, vertical, rest) % len(table.buckets)


@kernel
def _copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@kernel
def _copy_row(source: Evaluations, source_row: int, target: Evaluations, target_row: int) -> None:
    _copy(source.logits[source_row], target.logits[target_row])
    target.values[target_row] = source.values[source_row]


@kernel
def _look_up(table: _Table, batch: _Query) -> int:
    """Answer the hits, list the misses and claim their entries. Returns the number of misses."""
    count = 0
    for row, words in enumerate(batch.states):
        batch.sources[row] = _SETTLED
        if is_blank(words):
            continue
        if len(table.keys):
            bucket = _bucket(table, words)
            entry = table.buckets[bucket]
            if identity(table.keys[entry]) == identity(words):
                batch.sources[row] = table.awaited[entry]
                if batch.sources[row] == _SETTLED:
                    _copy_row(table.evaluations, entry, batch.evaluations, row)
                continue
            entry = table.buckets[bucket] = batch.entries[count] = table.claimed[0] % len(
                table.keys
            )
            table.claimed[0] += 1
            _copy(words, table.keys[entry])
            table.awaited[entry] = count
        _copy(words, batch.misses[count])
        batch.sources[row] = count
        count += 1
    return count


@kernel
def _settle(table: _Table, batch: _Query, answers: Evaluations) -> None:
    for row, miss in enumerate(batch.sources):
        if miss == _SETTLED:
            continue
        _copy_row(answers, miss, batch.evaluations, row)
        if len(table.keys):
            entry = batch.entries[miss]
            if table.awaited[entry] == miss:
                _copy_row(answers, miss, table.evaluations, entry)
                table.awaited[entry] = _SETTLED
