"""Starting a run: continuing what the folder holds, or beginning from nothing or a checkpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from wallzero._support.code import describe_code
from wallzero._support.files import discard
from wallzero.errors import WallzeroError
from wallzero.game.actions import Game, games_as_arrays
from wallzero.net.architecture import Architecture, Factory, Network, digest
from wallzero.net.custom.module import random_custom_network
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.net.modules import random_network
from wallzero.players.base import PlayerSpec
from wallzero.players.loading import (
    SHIPPED,
    SHIPPED_FILES,
    find_checkpoint,
    load_for_self_play,
    shared_start,
)
from wallzero.players.network import NetworkPlayer
from wallzero.training.distillation import (
    GAMES_FILE,
    TEACHER_FILE,
    keep_games,
    keep_teacher,
    read_finished_games,
)
from wallzero.training.losses import Objective
from wallzero.training.presets import require_unchanged, resolve_settings
from wallzero.training.run.folder import RunFolder
from wallzero.training.run.memory import fitted_to_gpu, require_memory
from wallzero.training.run.placement import Machine, plays_on_gpus
from wallzero.training.run.recovery import open_run
from wallzero.training.schedule import with_current_shape
from wallzero.training.settings import Settings
from wallzero.training.state import RunState, Totals
from wallzero.workers.progress import Observer


@dataclass(frozen=True)
class Recipe:
    """What the user asked for. Only a new run uses `resume`, `teacher` and `from_games`."""

    overrides: Mapping[str, Any] = field(default_factory=dict)
    resume: str | None = None
    teacher: str | None = None
    from_games: Path | None = None
    factory: Factory | None = None
    objective: Objective = field(default_factory=Objective)
    variant: str | None = None

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.resume, self.teacher, self.from_games)) > 1:
            raise WallzeroError("give only one of --resume, --teacher and --from-games")
        if (name := self.variant) is not None and not (name.strip() and name.isprintable()):
            raise WallzeroError(f"variant should be a name on one line, not {name[:40]!r}")

    @property
    def source(self) -> str | None:
        """The teacher or the file that supplies the first games, as the user named it."""
        return self.teacher if self.from_games is None else str(self.from_games)

    @property
    def code(self) -> dict[str, str]:
        """A description of each function that the user has given, by its argument's name."""
        given = {"network": self.factory} | self.objective._asdict()
        return {name: describe_code(each) for name, each in given.items() if each is not None}


class NewRun(NamedTuple):
    settings: Settings
    checkpoint: Checkpoint
    teacher: PlayerSpec | None = None
    games: Sequence[Game] = ()
    positions: int = 0  # played by the checkpoint's run, so that the schedule continues from there


def plan_run(recipe: Recipe, machine: Machine, observer: Observer) -> NewRun:
    """Check and load all that a new run needs. Nothing is written, so a mistake leaves no trace."""
    found = None if recipe.resume is None else find_checkpoint(recipe.resume, recipe.factory)
    teacher = None if recipe.teacher is None else load_for_self_play(recipe.teacher)
    settings = _new_settings(recipe, found, teacher, machine, observer)
    require_memory(settings, machine)

    experiment_notes = _experiment_notes(recipe)
    if found:
        require_unchanged(dict(found.network.architecture), settings, recipe.resume)
        observer.note(f"Resuming from iteration {found.iteration} of {recipe.resume}")
        if found.iteration and not found.optimizer:
            observer.note("It holds no optimizer state, so the optimizer starts afresh")
        notes = {name: found.notes[name] for name in found.notes.keys() & {"classic"}}
        notes |= experiment_notes | {"began_from": found.network.fingerprint}
        resumed = replace(found, settings=settings.model_dump(), notes=notes)
        return NewRun(settings, resumed, positions=found.positions)

    checkpoint = Checkpoint(
        _first_network(settings, recipe.factory), settings.model_dump(), notes=experiment_notes
    )
    if recipe.source is not None:
        checkpoint.notes["taught_by"] = recipe.source
    if recipe.from_games is not None:
        with observer.stage("Reading games", None) as report:
            games, unfinished = read_finished_games(recipe.from_games, settings, report)
        observer.note(
            f"Learning from {len(games):,} games; "
            f"{unfinished:,} in which no pawn reached its goal are left out"
        )
        checkpoint.notes["source_digest"] = digest("", games_as_arrays(games))
        return NewRun(settings, checkpoint, games=games)
    shared_start([teacher] if teacher else [], settings.size, settings.walls)
    if teacher:  # Its name may mean another network tomorrow.
        checkpoint.notes["source_digest"] = digest(teacher.identity, {})
    if isinstance(teacher, NetworkPlayer) and recipe.factory is None:
        _note_a_smaller_network(teacher.architecture, settings, observer)
    return NewRun(settings, checkpoint, teacher)


def _new_settings(
    recipe: Recipe,
    found: Checkpoint | None,
    teacher: PlayerSpec | None,
    machine: Machine,
    observer: Observer,
) -> Settings:
    """Start from a checkpoint or a preset; apply what the recipe implies, then its overrides."""
    implied: dict[str, Any] = {}
    asked = dict(recipe.overrides)
    if not found and "preset" not in asked:
        implied["preset"] = "gpu" if plays_on_gpus(machine) else "cpu"
    if isinstance(teacher, NetworkPlayer):
        implied |= teacher.architecture.model_dump(include={"size", "walls"})
    if recipe.factory is not None and not found:
        implied["detours"], asked["network"] = True, "custom"
    if recipe.objective.loss:  # The user's loss replaces all the built-in ones.
        implied["auxiliary_heads"] = False
    if recipe.code:  # A CUDA graph would not follow branches in the user's Python code.
        implied["capture_steps"] = False
    base, positions = (found.settings, found.positions) if found else ({}, 0)
    settings = resolve_settings(base, implied | asked, positions)
    fitted = fitted_to_gpu(settings, machine, asked)
    if fitted.schedule != settings.schedule:
        observer.note("To fit the GPU's memory, the schedule raises games and batch_size less")
    if (rows := fitted.replay_size) < settings.replay_size:
        observer.note(f"To fit the GPU's memory, the replay holds {rows:,} positions")
    return fitted


def _experiment_notes(recipe: Recipe) -> dict[str, Any]:
    """Return the checkpoint notes by which `report` tells apart runs with equal settings."""
    notes = {"variant": recipe.variant, "code": recipe.code}
    return {name: note for name, note in notes.items() if note}


def _first_network(settings: Settings, factory: Factory | None) -> Network:
    if factory is not None:
        return random_custom_network(settings.architecture, factory, settings.seed)
    if settings.network == "custom":
        raise WallzeroError("a custom network is trained from Python, with its factory as network=")
    return random_network(settings.architecture, settings.seed)


def _note_a_smaller_network(teacher: Architecture, ours: Architecture, observer: Observer) -> None:
    if ours.blocks * ours.channels**2 < teacher.blocks * teacher.channels**2:
        observer.note(
            f"The teacher is {teacher.blocks}x{teacher.channels}, and the new network only "
            f"{ours.blocks}x{ours.channels}; for its size, begin with "
            f"--set blocks={teacher.blocks} --set channels={teacher.channels}"
        )


def begin_run(folder: RunFolder, new: NewRun) -> tuple[Settings, RunState]:
    settings, checkpoint, teacher, games, positions = new
    names = [TEACHER_FILE] * isinstance(teacher, NetworkPlayer) + [GAMES_FILE] * bool(games)
    copies = [folder.path / name for name in names]
    for file in (folder.settings_file, folder.metrics_file, *copies):
        if file.exists():
            raise WallzeroError(
                f"{file} is not part of a run and would be lost; give another --run"
            )
    try:
        if teacher:
            checkpoint.notes["teaching"] = keep_teacher(teacher, folder.path)
        if games:
            checkpoint.notes["teaching"] = keep_games(games, folder.path, settings)
        totals = Totals(positions, rated_at=positions, began_at=positions)
        folder.commit(state := RunState(checkpoint, checkpoint, totals=totals).recorded())
    finally:
        if not folder.has_begun:  # The next try would take a copy for a file of the user's.
            for file in copies:
                discard(file)
    folder.write_settings(settings)
    return settings, state


def continue_run(
    folder: RunFolder, recipe: Recipe, machine: Machine, observer: Observer
) -> tuple[Settings, RunState]:
    state = open_run(folder, observer.warn).with_factory(recipe.factory, folder.path)
    latest = replace(state.latest, notes=_continued_notes(state, recipe, folder.path))
    stored, overrides = (
        with_current_shape(each, latest) for each in (folder.read_settings(), recipe.overrides)
    )
    settings = resolve_settings(latest.settings | stored, overrides, state.totals.positions)
    require_unchanged(latest.settings | dict(latest.network.architecture), settings, folder.path)
    require_memory(settings, machine)
    advice = "give another --run, or leave that option out to continue"
    if recipe.resume is not None and not _began_from(folder, latest, recipe.resume):
        raise WallzeroError(
            f"the run in {folder.path} did not begin from {recipe.resume}; {advice}"
        )
    if recipe.source not in (None, latest.notes.get("taught_by")):
        raise WallzeroError(
            f"the run in {folder.path} did not begin from {recipe.source}; {advice}"
        )
    folder.write_settings(settings)
    observer.note(f"Continuing {folder.path} after iteration {latest.iteration}")
    return settings, state._replace(latest=latest)


def _continued_notes(state: RunState, recipe: Recipe, run: Path) -> dict[str, Any]:
    """Return a continued run's notes. Changed code is recorded; other kinds of loss are refused."""
    notes, own = state.latest.notes, _experiment_notes(recipe)
    if recipe.variant and recipe.variant != notes.get("variant", recipe.variant):
        raise WallzeroError(f"{run} is of the variant {notes['variant']!r}; give another --run")
    if state.record["metrics"] is None:  # It has learnt nothing yet, perhaps because of a mistake.
        kept = notes.keys() - {"code", "has_own_loss"}
        return {name: notes[name] for name in kept} | own
    used = notes.get("code", {"loss": "unrecorded"} if notes.get("has_own_loss") else {})
    for name in Objective._fields:
        if name in used and name not in recipe.code:
            raise WallzeroError(
                f"{run} began with its own {name}: continue it from Python, with that as {name}="
            )
        if name in recipe.code and name not in used:
            raise WallzeroError(f"{run} began with the usual losses: leave out {name}=")
    for name, now in recipe.code.items():
        before = used.get(name, "unrecorded")
        own["code"][name] = before if before.endswith(now) else f"{before}, then {now}"
    return notes | own


def _began_from(folder: RunFolder, latest: Checkpoint, name: str) -> bool:
    """Whether `name` is the checkpoint that the run began from, or names the run itself."""
    own = [each.resolve() for each in (folder.path, folder.best_file, folder.latest_file)]
    if Path(name).resolve() in own:
        return True
    names = SHIPPED_FILES if name == SHIPPED else [name]  # It may have begun with an older release.
    found = (find_checkpoint(each, latest.network.factory) for each in names)
    return any(each.network.fingerprint == latest.notes.get("began_from") for each in found)
