"""A pool of GPU searchers, kept for reuse because their CUDA graphs take seconds to capture."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from wallzero.net import devices
from wallzero.net.architecture import Architecture, Network
from wallzero.search.cuda import CudaSearcher
from wallzero.search.kernels.forest import NODE, nodes_per_tree
from wallzero.search.rule import SearchRule, rule_of
from wallzero.search.settings import SearchSettings

if TYPE_CHECKING:
    from wallzero.net.cuda.evaluator import CudaEvaluator

MOST_KEPT = 5  # An iteration can need five: for self-play, reanalysis, a gate's two sides, minimax.
MEMORY_SHARE = 0.5  # of the GPU's free memory, for the trees and the activations
_LIVE_ACTIVATIONS = 4  # In fp16 that covers both graphs of a search; MEMORY_SHARE allows for fp32.


class _Kept(NamedTuple):
    purpose: Hashable
    evaluator: "CudaEvaluator"
    searcher: CudaSearcher


_idle: list[_Kept] = []  # the least recently used first


@contextmanager
def lend_searcher(
    network: Network, settings: SearchSettings, device: str, trees: int, move_cap: int
) -> Iterator[CudaSearcher]:
    """Lend a searcher from the pool, or a new one. It joins the pool unless the block raises."""
    from wallzero.net.cuda.evaluator import CudaEvaluator
    from wallzero.net.cuda.runtime import CudaRuntime  # These import PyTorch.

    purpose = network.architecture, network.factory, settings, device, trees, move_cap
    with devices.reporting_out_of_memory():
        runtime = CudaRuntime(devices.torch_device(device))
        if kept := next((each for each in _idle if each.purpose == purpose), None):
            _idle.remove(kept)
            kept.evaluator.network.load(network)
        else:
            rule = rule_of(settings, move_cap)
            evaluator = CudaEvaluator(network, runtime, settings.precision)
            room = int(MEMORY_SHARE * runtime.free_bytes())
            affordable = max(1, room // tree_bytes(network.architecture, rule))
            searcher = CudaSearcher(evaluator, rule, runtime, min(trees, affordable))
            kept = _Kept(purpose, evaluator, searcher)
        yield kept.searcher
    _idle[:] = [*_idle, kept][-MOST_KEPT:]


def tree_bytes(architecture: Architecture, rule: SearchRule) -> int:
    """The GPU memory that one tree needs: its nodes, and a position's float32 activations."""
    activations = 4 * _LIVE_ACTIVATIONS * architecture.size**2 * architecture.channels
    return nodes_per_tree(rule) * NODE.itemsize + activations


def release_searchers() -> None:
    """Drop the idle searchers, and give their memory back to the GPU."""
    if _idle:
        import torch

        _idle.clear()
        torch.cuda.empty_cache()
