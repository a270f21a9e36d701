"""Opening a run: continuing what the folder holds, or beginning from nothing or a checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from wallzero.errors import WallzeroError
from wallzero.net.checkpoint import Checkpoint
from wallzero.net.devices import is_cuda
from wallzero.net.modules import random_network
from wallzero.play.players import NetworkPlayer, Player
from wallzero.play.roster import Strength, find_checkpoint, load_player, shared_board
from wallzero.training.observer import Observer
from wallzero.training.presets import preset_settings, require_unchanged, resolve_settings
from wallzero.training.run_folder import RunFolder, RunState
from wallzero.training.settings import Settings
from wallzero.training.teaching import keep_games, keep_teacher, read_finished_games


@dataclass(frozen=True)
class Recipe:
    """What was asked for. At most one of the last three is given, and only a new run uses it."""

    overrides: Mapping[str, Any] = field(default_factory=dict)
    resume: str | None = None
    teacher: str | None = None
    from_games: Path | None = None

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.resume, self.teacher, self.from_games)) > 1:
            raise WallzeroError("give only one of --resume, --teacher and --from-games")


def continue_run(
    folder: RunFolder, recipe: Recipe, observer: Observer
) -> tuple[Settings, RunState]:
    state = folder.open(observer.note)
    latest = state.latest
    settings = resolve_settings(latest.settings | folder.read_settings(), recipe.overrides)
    require_unchanged(latest.settings, settings, folder.path)
    if recipe.resume is not None and not _holds(folder, latest, recipe.resume):
        raise WallzeroError(
            f"{folder.path} holds a run that did not begin from {recipe.resume}; give another --run"
        )
    if (recipe.teacher or recipe.from_games) and "teaching" not in latest.notes:
        raise WallzeroError(
            f"{folder.path} has begun without a teacher or games; give another --run"
        )
    observer.note(f"Continuing {folder.path} after iteration {latest.iteration}")
    return settings, state


def _holds(folder: RunFolder, latest: Checkpoint, name: str) -> bool:
    """Whether the run began from the checkpoint `name`, or that is the run's own."""
    if Path(name).resolve() in (
        each.resolve() for each in (folder.path, folder.best_file, folder.latest_file)
    ):
        return True
    return find_checkpoint(name).network.fingerprint == latest.notes.get("began_from")


def first_checkpoint(recipe: Recipe, device: str) -> tuple[Settings, Checkpoint, Player | None]:
    """A new run's settings, first checkpoint and teacher. Nothing is written."""
    if recipe.resume is not None:
        found = find_checkpoint(recipe.resume)
        settings = resolve_settings(found.settings, recipe.overrides)
        require_unchanged(dict(found.network.architecture), settings, recipe.resume)
        notes = {"began_from": found.network.fingerprint}
        return settings, replace(found, settings=settings.model_dump(), notes=notes), None

    overrides, teacher = dict(recipe.overrides), None
    if recipe.teacher is not None:
        teacher = load_player(recipe.teacher, Strength(as_in_training=True))
    if isinstance(teacher, NetworkPlayer):
        overrides = teacher.architecture.model_dump(include={"size", "walls"}) | overrides
    settings = resolve_settings(preset_settings("gpu" if is_cuda(device) else "cpu"), overrides)
    shared_board([teacher] if teacher else [], settings.size, settings.walls)
    network = random_network(settings.architecture, settings.seed)
    return settings, Checkpoint(network, settings.model_dump()), teacher


def begin_run(
    folder: RunFolder, recipe: Recipe, device: str, observer: Observer
) -> tuple[Settings, RunState]:
    """The run's first state, not yet committed."""
    settings, checkpoint, teacher = first_checkpoint(recipe, device)
    if teacher is not None:
        checkpoint.notes["teaching"] = keep_teacher(teacher, folder.path)
    if recipe.from_games is not None:
        with observer.stage("Reading games", None) as report:
            games, unfinished = read_finished_games(recipe.from_games, settings, report)
        observer.note(f"Learning from {len(games):,} games; {unfinished:,} unfinished are left out")
        checkpoint.notes["teaching"] = keep_games(games, folder.path, settings.seed)
    origin = f" from iteration {checkpoint.iteration} of {recipe.resume}" if recipe.resume else ""
    observer.note(f"Starting {folder.path}{origin}")
    return settings, RunState(checkpoint, checkpoint)
