"""The search, one leaf at a time, over a tree of objects.

It is in float32 with sums taken left to right, and uses the kernels' `exp` and `log`, because
NumPy's differ from them in the last bit.
"""

from collections.abc import Callable, Generator
from typing import Generic, NamedTuple, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from wallzero._support.arrays import Array, Floats
from wallzero.search.kernels import numerics
from wallzero.search.rule import CLASSIC, GUMBEL, PUCT, SearchRule

exp = np.vectorize(numerics.exp, otypes=[np.float32])
log = np.vectorize(numerics.log, otypes=[np.float32])


class Game(Protocol):
    def outcome(self) -> float | None: ...

    def actions(self) -> list[int]: ...

    def after(self, action: int) -> Self: ...


State = TypeVar("State", bound=Game)
Result = TypeVar("Result")


class Evaluation(NamedTuple):
    logits: Floats  # [actions]
    value: np.float32


Asking: TypeAlias = Generator[State, Evaluation, Result]
"""A search as a generator: it yields a position, and is sent that position's evaluation."""


class SearchResult(NamedTuple):
    action: int
    value: np.float32
    met_cap: bool
    actions: list[int]
    visits: Array  # this and what follows are by legal action
    policy: Floats
    q: Floats


def ordered_sum(terms: Floats) -> np.float32:
    return np.float32(np.cumsum(terms)[-1] if len(terms) else 0)


class Node(Generic[State]):
    def __init__(self, position: State, evaluation: Evaluation, rule: SearchRule) -> None:
        self.position, self.actions, self.rule = position, position.actions(), rule
        self.value = evaluation.value
        logits = evaluation.logits[self.actions]
        weights = exp(logits - logits.max())
        self.prior: Floats = np.maximum(weights / ordered_sum(weights), rule.prior_floor)
        self.visits = np.zeros(len(self.actions), np.float32)
        self.totals = np.zeros(len(self.actions), np.float32)
        self.children: dict[int, Node[State]] = {}
        self.has_drawn_child = False

    def simulate(self, edge: int | None = None) -> Asking[State, np.float32]:
        """Run one simulation through `edge`, or the selected edge. Returns this mover's value."""
        edge = self.select() if edge is None else edge
        if edge in self.children:
            value = yield from self.children[edge].simulate()
        elif (outcome := (following := self.position.after(self.actions[edge])).outcome()) is None:
            self.children[edge] = Node(following, (yield following), self.rule)
            value = self.children[edge].value
        else:
            value = np.float32(outcome)
            self.has_drawn_child |= outcome == 0
        self.visits[edge] += 1
        self.totals[edge] -= value
        return -value

    def met_cap(self) -> bool:
        return self.has_drawn_child or any(child.met_cap() for child in self.children.values())

    def select(self) -> int:
        total = self.visits.sum()
        if self.rule.kind == PUCT:
            bonus = self.rule.puct.c_puct * np.sqrt(total + 1) * self.prior / (self.visits + 1)
            return int(np.argmax(self.totals / np.maximum(self.visits, 1) + bonus))
        weights = self.policy_weights()
        return int(
            np.argmax(weights * (1 / ordered_sum(weights)) - self.visits * (1 / (total + 1)))
        )

    def mixed_value(self) -> np.float32:
        seen, total = self.visits > 0, self.visits.sum()
        mass = ordered_sum(self.prior[seen])
        if mass <= (numerics.CLASSIC_MIN_MASS if self.rule.kind == CLASSIC else 0):
            return self.value
        weighted = ordered_sum(self.prior[seen] * (self.totals[seen] / self.visits[seen]))
        return np.float32((self.value + total * (weighted / mass)) / (total + 1))

    def completed_q(self) -> Floats:
        return np.where(
            self.visits > 0, self.totals / np.maximum(self.visits, 1), self.mixed_value()
        )

    def sigma(self) -> Floats:
        q, scale = (
            self.completed_q(),
            (self.rule.sigma.c_visit + self.visits.max()) * self.rule.sigma.c_scale,
        )
        if self.rule.kind == GUMBEL:
            scale /= max(np.ptp(np.append(q, self.mixed_value())), numerics.MIN_SPREAD)
        sigma: Floats = scale * (q - q.max())
        return sigma

    def policy_weights(self) -> Floats:
        weights: Floats = self.prior * exp(self.sigma())
        return weights


def search(
    position: State, rule: SearchRule, noise_of: Callable[[int], float]
) -> Asking[State, SearchResult]:
    root = Node(position, (yield position), rule)
    noise = np.array([noise_of(action) for action in root.actions], np.float32)
    if rule.kind == PUCT and noise.any():
        share = rule.puct.dirichlet_share
        root.prior = (1 - share) * root.prior + share * (noise / ordered_sum(noise))

    def best_first(edges: list[int]) -> list[int]:
        scores = noise + log(root.prior) + root.sigma()
        return sorted(edges, key=lambda edge: -scores[edge])

    survivors = best_first(list(range(len(root.actions))))[: len(rule.sweeps) - 1]
    for width in np.trim_zeros(rule.sweeps[len(survivors)]):
        if rule.kind == PUCT:
            survivors = [root.select()]
        elif width < len(survivors):
            survivors = best_first(survivors)[:width]
        for edge in survivors:
            yield from root.simulate(edge)

    weights = root.visits if rule.kind == PUCT else root.policy_weights()
    policy, q = weights / ordered_sum(weights), root.completed_q()
    edge = int(np.argmax(policy)) if rule.kind != GUMBEL else best_first(survivors)[0]
    value = root.mixed_value() if rule.kind == CLASSIC else ordered_sum(policy * q)
    return SearchResult(
        root.actions[edge], value, root.met_cap(), root.actions, root.visits, policy, q
    )
