"""What changes as a run grows: its settings, its replay, its step sizes and its network."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from wallzero.net.architecture import Architecture, Network
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.net.modules import random_network
from wallzero.training.settings import SHAPE, Settings, changes_by, read_schedule


def scheduled(settings: Settings, positions: int) -> Settings:
    """The settings by which to play and learn, once the run has played so many positions."""
    current = Settings.checked(dict(settings) | changes_by(settings.schedule, positions))
    return current.model_copy(update={"blocks": max(current.blocks, settings.blocks)})


def phases(settings: Settings) -> list[Settings]:
    """The settings at the run's start, and after each step of its schedule."""
    return [scheduled(settings, start) for start in (0, *read_schedule(settings.schedule))]


def deepened(checkpoint: Checkpoint, blocks: int, seed: int) -> Checkpoint:
    """Return the checkpoint with blocks appended until it has `blocks`.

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


def replay_window(settings: Settings, positions: int, least: int = 0) -> int:
    """The samples to keep, once the run has played so many positions.

    Early games are soon outdated, and a later network changes slowly and can use many more. The
    window grows as the 0.75th power of the run, as in KataGo (Wu, 2019, appendix C).
    """
    if not (start := min(settings.replay_start, settings.replay_size)):
        return settings.replay_size
    return min(settings.replay_size, max(least, int(start * max(1, positions / start) ** 0.75)))


def lr_factor_after(settings: Settings, positions: int) -> float:
    """The factor on `learning_rate` and `muon_rate` after so many positions."""
    start = settings.decay_positions
    return math.sqrt(start / positions) if 0 < start < positions else 1


def next_checkpoint(new: Checkpoint, latest: Checkpoint, settings: Mapping[str, Any]) -> Checkpoint:
    """Make `new` the checkpoint after `latest`. A change of shape is noted as `outgrown`."""
    old, shape = (_shape_of(each.network.architecture) for each in (latest, new))
    outgrown = {} if shape == old else {"outgrown": [*latest.notes.get("outgrown", []), old]}
    return replace(new, settings={**settings, **shape}, notes=latest.notes | outgrown)


def with_current_shape(asked: Mapping[str, Any], latest: Checkpoint) -> dict[str, Any]:
    """Replace any shape in `asked` that the run has outgrown with the run's present shape.

    This lets the command that began the run continue it after its network has grown.
    """
    present = _shape_of(latest.network.architecture)
    outgrown = {
        name: present[name]
        for shape in latest.notes.get("outgrown", [])
        for name in SHAPE
        if name in asked and getattr(Architecture.checked({name: asked[name]}), name) == shape[name]
    }
    return {**asked, **outgrown}


def _shape_of(architecture: Architecture) -> dict[str, Any]:
    return architecture.model_dump(include=set(SHAPE))
