"""Choosing how a CPU runs a network: by a user's own code, in integers, or in floats."""

from functools import partial

from wallzero.net.architecture import Network
from wallzero.net.cpu.inference import CpuNetwork
from wallzero.net.cpu.integer_network import IntegerNetwork
from wallzero.net.custom.function import evaluate_with
from wallzero.net.evaluator import Evaluate


def on_the_cpu(network: Network, is_quantized: bool = False) -> Evaluate:
    if network.function is not None:
        return partial(evaluate_with, network.function, network.architecture)
    if network.factory:
        import torch

        from wallzero.net.custom.module import CustomNetwork

        return CustomNetwork(network, torch.device("cpu")).evaluate
    if is_quantized and IntegerNetwork.supports(network.architecture):
        return IntegerNetwork(network)
    return CpuNetwork(network)
