"""Comparing the fused kernel with PyTorch before it is trusted, in a process of its own.

After a kernel has touched a wrong address, every later CUDA call of its process fails, and so
would the fallback to cuDNN.
"""

import subprocess
import sys

import numpy as np
import torch
from torch import Tensor

from wallzero.game.encoding import PAWN
from wallzero.net.architecture import Architecture
from wallzero.net.cuda.fused.network import FusedNetwork
from wallzero.net.devices import cause_of
from wallzero.net.modules import fully_random_network, module_of

CHECKED_BATCHES = (30, 480, 1000, 2048)  # The kernel has a variant for each range of sizes.
TOLERANCE = 0.03
"""The largest relative error allowed. fp16 causes a few thousandths; a misplaced weight, tenths."""
TIMEOUT_SECONDS = 180  # A kernel may also hang.
_POSITIONS = 13


def fault_in_child_process(architecture: Architecture, device: torch.device) -> str | None:
    """Test the kernel in a child process. Returns its fault as a lower-case clause, or None."""
    # Not through `multiprocessing`, which forbids its workers to have children.
    command = [sys.executable, "-P", "-m", __name__, architecture.model_dump_json(), str(device)]
    try:
        child = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"its trial did not end within {TIMEOUT_SECONDS} s"
    if child.returncode == 0:
        return None
    return child.stdout.strip() or f"its trial crashed with exit status {child.returncode}"


def disagreement(architecture: Architecture, device: torch.device) -> str | None:
    """Compare the kernel with PyTorch, and describe how they differ; None if they agree.

    It uses `fully_random_network`, since a new network's blocks do nothing and would hide a fault.
    """
    network = fully_random_network(architecture)
    fused, planes = FusedNetwork(network, device), _random_planes(architecture)
    with torch.no_grad():
        expected = module_of(network).eval()(planes)
    for batch in CHECKED_BATCHES:
        rows = torch.arange(batch) % len(planes)
        found = fused(planes[rows].to(device))
        for ours, theirs in ((found.logits, expected.logits), (found.value, expected.value)):
            error = (ours.cpu() - theirs[rows]).abs().max() / theirs.abs().max().clamp(min=0.5)
            if not error <= TOLERANCE:
                return f"the kernel's outputs differ from PyTorch's by {error:.1%}"
    return None


def _random_planes(architecture: Architecture) -> Tensor:
    """Test planes with small random integers, and with the mover's pawn on exactly one square."""
    random, size = np.random.default_rng(0), architecture.size
    planes = random.integers(3, size=(_POSITIONS, *architecture.planes_shape), dtype=np.int8)
    pawns = np.eye(size * size)[random.integers(size * size, size=_POSITIONS)]
    planes[..., PAWN] = pawns.reshape(-1, size, size)
    return torch.from_numpy(planes)


def _main(architecture: str, device: str) -> None:
    try:
        fault = disagreement(Architecture.model_validate_json(architecture), torch.device(device))
    except Exception as error:  # The driver, the compiler and PyTorch raise different types.
        fault = f"it failed ({cause_of(error)})"
    if fault:
        print(fault, flush=True)
        sys.exit(1)


if __name__ == "__main__":
    _main(*sys.argv[1:])
