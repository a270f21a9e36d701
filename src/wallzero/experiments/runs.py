"""Reading run folders for a report, and finding which runs are seeds of one variant."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from wallzero._support.code import describe_code
from wallzero.errors import DamagedFileError, WallzeroError
from wallzero.net.architecture import Factory, digest
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.net.formats.loading import load_checkpoint
from wallzero.training.run.folder import RunFolder
from wallzero.training.settings import SHAPE, Settings
from wallzero.workers.progress import Metrics, Observer

_INCIDENTAL = {"seed", "iterations"}
_UNRECORDED = "unrecorded"
_TRAITS_IN_A_LABEL = 3

Networks: TypeAlias = Factory | Mapping[str, Factory] | None
"""The factory of every custom network, or one for each variant's name or run's folder."""


@dataclass(frozen=True, eq=False)
class Run:
    folder: RunFolder
    iterations: list[int]  # the iterations that have a checkpoint, oldest first
    metrics: list[Metrics]
    newest: Checkpoint
    seed: int
    traits: dict[str, Any]  # all that two runs must share to be averaged

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def variant(self) -> str | None:
        return self.newest.notes.get("variant")

    @cached_property
    def progress(self) -> dict[int, tuple[float, int]]:
        """By iteration: the seconds of training, and the positions played, up to its end."""
        positions = accumulate(row["positions"] for row in self.metrics)
        return {self.iterations[0]: (0.0, 0)} | {
            row["iteration"]: (row["total_seconds"], played)
            for row, played in zip(self.metrics, positions, strict=True)
        }


class Variant(NamedTuple):
    """Runs that differ only by seed."""

    label: str  # unique in a report
    runs: list[Run]


def read_run(path: Path, observer: Observer) -> Run:
    """Read a run folder as it is now. Training may be going on in it."""
    folder = RunFolder(path)
    if not (iterations := folder.iterations()):
        raise WallzeroError(f"{path} is not a run folder: it has no checkpoints")
    if not (metrics := folder.read_metrics()):
        raise WallzeroError(
            f"{path} has not finished an iteration yet, or has lost "
            f"{folder.metrics_file.name}, which `train` restores"
        )
    if len(metrics) < metrics[-1]["iteration"] - iterations[0]:
        observer.warn(f"{folder.metrics_file} has lost lines, so too few positions are counted")
    first = _first_whole(folder, iterations, observer)
    newest = _first_whole(folder, reversed(iterations), observer)
    iterations = [each for each in iterations if first.iteration <= each <= newest.iteration]
    seed, traits = Settings.stored(first.settings).seed, _traits_of(first, newest, metrics)
    return Run(folder, iterations, metrics, newest, seed, traits)


def _first_whole(folder: RunFolder, iterations: Iterable[int], observer: Observer) -> Checkpoint:
    for iteration in iterations:
        try:
            return load_checkpoint(folder.checkpoint_file(iteration))
        except DamagedFileError as error:
            observer.warn(f"A checkpoint is left out: {error}")
    raise WallzeroError(f"{folder.path} has no whole checkpoint")


def _traits_of(first: Checkpoint, newest: Checkpoint, metrics: Sequence[Metrics]) -> dict[str, Any]:
    began, ended = (Settings.stored(each.settings) for each in (first, newest))
    notes, traits = newest.notes, began.model_dump(exclude=_INCIDENTAL)
    # A student takes over when it is ready, so a change of shape does not set a seed apart.
    settled = traits.keys() - set(SHAPE)
    logged = [(f"iteration {row['iteration']}", row.get("changed", {})) for row in metrics]
    present = dict(traits)
    for when, changes in [*logged, ("some time", dict(ended))]:
        for name in settled & changes.keys():
            if changes[name] != present[name]:
                present[name] = changes[name]
                traits[name] = f"{traits[name]} then {changes[name]} from {when}"
    traits |= {name: notes.get(name) for name in ("began_from", "taught_by")}
    if "source_digest" in notes:
        traits["taught_by"] += f" {notes['source_digest'][:8]}"
    if began.network == "custom":
        traits["own network"] = _UNRECORDED
        shapes = sorted((name, array.shape) for name, array in first.network.weights.items())
        traits["weight shapes"] = digest(repr(shapes), {})[:8]
    if notes.get("has_own_loss"):
        traits["own loss"] = _UNRECORDED
    return traits | {f"own {name}": code for name, code in notes.get("code", {}).items()}


def factory_of(
    checkpoint: Checkpoint, path: Path, networks: Networks, observer: Observer
) -> Factory | None:
    """Return the factory for a custom checkpoint, or None. `path` is its file or its run folder."""
    if networks is None or checkpoint.network.architecture.network != "custom":
        return None
    variant = checkpoint.notes.get("variant", "")
    factory = _look_up(networks, variant, path) if isinstance(networks, Mapping) else networks
    # Only a warning: a harmless edit, or another version of Python, changes the digest too.
    given, recorded = describe_code(factory), checkpoint.notes.get("code", {}).get("network")
    if recorded and not recorded.endswith(given.split()[-1]):
        observer.warn(f"{path} was trained with {recorded}, but is played with {given}")
    return factory


def _look_up(networks: Mapping[str, Factory], variant: str, path: Path) -> Factory:
    if variant in networks:
        return networks[variant]
    by_path = {Path(key).resolve(): factory for key, factory in networks.items()}
    for place in (path.resolve(), *path.resolve().parents):
        if place in by_path:
            return by_path[place]
    raise WallzeroError(f"network has no factory for {variant or str(path)!r}")


def find_variants(runs: Sequence[Run], observer: Observer) -> list[Variant]:
    """Group the runs that are known to differ only by seed. Their order makes no difference."""
    by_name: dict[str | None, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.seed, run.path)):
        by_name[run.variant].append(run)
    variants = []
    for name, namesakes in by_name.items():
        differences = _differences(namesakes)
        if name and differences:
            observer.warn(
                f"The runs of {name!r} differ in {', '.join(differences)}, so they are drawn apart"
            )
        alike: dict[str, list[Run]] = defaultdict(list)
        for run in namesakes:
            alike[", ".join(f"{key}={run.traits.get(key)}" for key in differences)].append(run)
        for distinction, group in alike.items():
            if doubt := _doubt_about(group):
                observer.warn(
                    f"{', '.join(str(run.path) for run in group)} are not averaged: {doubt}"
                )
                variants += [Variant(_label(name, run.path), [run]) for run in group]
            else:
                is_brief = len(differences) <= _TRAITS_IN_A_LABEL and (name or distinction)
                variants.append(
                    Variant(_label(name, distinction if is_brief else group[0].path), group)
                )
    uses = Counter(label for label, _ in variants)
    return sorted(
        (
            Variant(_label(label, uses[label] > 1 and group[0].path), group)
            for label, group in variants
        ),
        key=lambda variant: variant.label,
    )


def _differences(runs: Sequence[Run]) -> list[str]:
    """List the traits that set the runs apart.

    Setting a value by hand also takes it out of the schedule. So the schedule is listed only if
    it alone separates some runs.
    """

    def kinds(keys: Sequence[str]) -> int:
        return len({tuple(str(run.traits.get(key)) for key in keys) for run in runs})

    keys = sorted({key for run in runs for key in run.traits if kinds([key]) > 1})
    others = [key for key in keys if key != "schedule"]
    return others if kinds(others) == kinds(keys) else keys


def _doubt_about(runs: Sequence[Run]) -> str | None:
    """Return why runs with equal recorded traits may still be different experiments, or None."""
    if len({run.seed for run in runs}) < len(runs):
        return "a seed occurs twice, so either something unrecorded differs or one is a copy"
    is_unrecorded = any(str(trait).startswith(_UNRECORDED) for trait in runs[0].traits.values())
    if len(runs) > 1 and is_unrecorded and not runs[0].variant:
        return "they did not record which network or loss they were given"
    return None


def _label(*parts: object) -> str:
    return ": ".join(str(part) for part in parts if part)
