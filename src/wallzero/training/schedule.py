"""How much a run learns, and how that changes as it grows."""

import math
from dataclasses import replace

from wallzero.net.architecture import Architecture, Network
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.net.modules import random_network
from wallzero.training.settings import Settings, changes_by, read_schedule


def scheduled(settings: Settings, positions: int) -> Settings:
    """The settings by which to play and learn, once the run has played so many positions."""
    now = Settings.checked(dict(settings) | changes_by(settings.schedule, positions))
    return now.model_copy(update={"blocks": max(now.blocks, settings.blocks)})


def phases(settings: Settings) -> list[Settings]:
    """The settings at the run's start, and after each step of its schedule."""
    return [scheduled(settings, start) for start in (0, *read_schedule(settings.schedule))]


def deepened(checkpoint: Checkpoint, blocks: int, seed: int) -> Checkpoint:
    """With new blocks after the old ones, if it has fewer than `blocks`.

    A new block begins as the identity, so the network plays exactly as it did (Chen et al., 2016).
    """
    shape, weights = checkpoint.network.architecture, checkpoint.network.weights
    if blocks <= shape.blocks:
        return checkpoint
    deeper = Architecture.checked(dict(shape) | {"blocks": blocks})
    network = Network(deeper, random_network(deeper, seed).weights | weights)
    return replace(checkpoint, network=network)


def learning_steps(settings: Settings, new_samples: int) -> int:
    """The gradient steps of an iteration that has added so many samples to the replay."""
    wanted = settings.samples_per_position * new_samples / settings.batch_size
    return settings.steps or max(1, round(wanted))


def replay_window(settings: Settings, positions: int) -> int:
    """The samples to keep, once the run has played so many positions.

    Early games are soon outdated, and a later network changes slowly and can use many more. The
    window grows as the 0.75th power of the run, as in KataGo (Wu, 2019, appendix C).
    """
    if not (start := min(settings.replay_start, settings.replay_size)):
        return settings.replay_size
    return min(settings.replay_size, int(start * max(1, positions / start) ** 0.75))


def step_size_share(settings: Settings, positions: int) -> float:
    """The share of `learning_rate` and `muon_rate` that is due. It needs no end date."""
    start = settings.decay_positions
    return math.sqrt(start / positions) if 0 < start < positions else 1
