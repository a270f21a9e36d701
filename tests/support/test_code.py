from argparse import Namespace
from functools import partial

import numpy as np
import pytest
import torch

from wallzero._support.code import describe_code

WEIGHT = 1


def weighted(weight):
    return lambda x: weight * x


class Scale:
    def __init__(self, weight=1):
        self.weight = weight

    def __call__(self, x):
        return self.weight * x * self(x) if x else Scale


def variants():
    bound = [make(weight) for weight in (1, 2) for make in (weighted, Scale)]
    partials = [partial(Scale, weight=weight) for weight in (1, 2)]
    return [*bound, *partials, Scale, lambda x: x + 1, lambda x: x + 2, lambda x: x - 1, abs]


def test_code_that_computes_something_else_is_described_differently():
    descriptions = list(map(describe_code, variants()))
    assert len(set(descriptions)) == len(descriptions)
    assert descriptions == list(map(describe_code, variants()))
    assert describe_code(partial(Scale, 3)).startswith("test_code.Scale ")


@pytest.mark.parametrize(
    "holder",
    [lambda x: [x], lambda x: {x}, np.float32, torch.tensor, lambda x: torch.nn.HuberLoss(delta=x)],
)
def test_a_weight_counts_whatever_holds_it(holder):
    first, same, other = (describe_code(weighted(holder(each))) for each in (1.0, 1.0, 2.0))
    assert first == same != other


def test_of_a_scripts_arguments_only_those_that_are_read_count():
    def described(**values):
        arguments = Namespace(**values)
        return describe_code(lambda x: arguments.weight * x)

    assert described(weight=1, seed=0) == described(weight=1, seed=1) != described(weight=2, seed=0)


def test_a_global_that_only_an_inner_function_reads_counts(monkeypatch):
    def loss(parts):
        return sum(WEIGHT * part for part in parts) + unassigned

    before = describe_code(loss)
    monkeypatch.setitem(globals(), "WEIGHT", 2)
    assert describe_code(loss) != before
    unassigned = 0


@pytest.mark.parametrize("wrap", [staticmethod, classmethod, property])
def test_the_body_of_any_kind_of_method_counts(wrap):
    first, other = (type("Net", (), {"act": wrap(each)}) for each in (lambda x: x, lambda x: -x))
    assert describe_code(first) != describe_code(other)
