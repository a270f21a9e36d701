"""Distillation: a run learns from a teacher or from recorded games, or a student from the run.

A teacher or a file of games is copied into the run folder, so the run can go on without it. A
student is a network of another shape that learns from the run's replay, to take the run over.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from wallzero._support.rng import Purpose
from wallzero.errors import WallzeroError
from wallzero.game.actions import Game, games_as_arrays, state_after
from wallzero.game.records.reading import read_games
from wallzero.game.rules import is_lost
from wallzero.net.formats.archive import Archive, Format, read_archive, write_archive
from wallzero.net.formats.checkpoint import Checkpoint, save_checkpoint
from wallzero.net.modules import random_network
from wallzero.players.base import PlayerSpec
from wallzero.players.loading import load_for_self_play, with_engine_options
from wallzero.players.network import NetworkPlayer
from wallzero.self_play.any_player import PlayerGames, play_against_itself
from wallzero.self_play.games import Played, SelfPlay
from wallzero.self_play.plies import Plies, plies_of_games
from wallzero.training.learner import Learner, Learners
from wallzero.training.losses import legal_logits
from wallzero.training.settings import Settings
from wallzero.training.stages import Stages
from wallzero.workers.base import Workers
from wallzero.workers.progress import Advance, Metrics, Report

GAMES_FORMAT = Format("wallzero games", 1)
TEACHER_FILE = "teacher.safetensors"
GAMES_FILE = "games.safetensors"
_COMPARED_POSITIONS = 1024


class Teacher(Protocol):
    @property
    def iterations(self) -> int:
        """The largest number of iterations for which the teacher supplies the games."""

    @property
    def player(self) -> PlayerSpec | None:
        """The player that the run must catch up with to begin self-play early, if any."""

    @property
    def source(self) -> str:
        """A phrase that tells the user where the games come from."""

    def play(
        self, iteration: int, usual: SelfPlay, workers: Workers, report: Report, begun: Plies | None
    ) -> Played:
        """Return the games that replace the `usual` self-play in this iteration."""


class PlayerTeacher:
    """A teacher that plays against itself. A network's search results become targets too."""

    def __init__(self, player: PlayerSpec, settings: Settings) -> None:
        self.player, self._settings = player, settings
        self.iterations, self.source = settings.teacher_iterations, f"the teacher, {player.name}"
        if isinstance(player, NetworkPlayer):
            shape, search = player.architecture, player.settings
            self.source = (
                f"the {shape.blocks}x{shape.channels} teacher, with its own "
                f"{search.search} search of {search.sims} simulations"
            )

    def play(
        self, iteration: int, usual: SelfPlay, workers: Workers, report: Report, begun: Plies | None
    ) -> Played:
        settings = self._settings
        terms = settings.start, settings.games, settings.max_moves
        plan = PlayerGames(self.player, *terms, usual.seed, usual.deadline, begun)
        return play_against_itself(plan, workers, report)


class RecordedGames:
    """A teacher that supplies a file's games, `games` at a time as set when the run began."""

    player = None

    def __init__(self, file: Path, settings: Settings) -> None:
        fields, arrays = read_archive(file, GAMES_FORMAT)
        self._actions, self._bounds = arrays["actions"], np.append(0, arrays["ends"])
        self._settings, self._count = settings, int(fields["games"])
        self.iterations, self.source = -(-len(arrays["ends"]) // self._count), "the recorded games"

    def play(
        self, iteration: int, usual: SelfPlay, workers: Workers, report: Report, begun: Plies | None
    ) -> Played:
        count = self._count
        bounds = self._bounds[(iteration - 1) * count : iteration * count + 1]
        games = [tuple(self._actions[first:end].tolist()) for first, end in pairwise(bounds)]
        report(Advance(finished=len(games), positions=int(bounds[-1] - bounds[0])))
        return Played(plies_of_games(games, self._settings.start), evaluations=0)


def keep_teacher(teacher: PlayerSpec, folder: Path) -> str:
    """Save a teacher's network, if any, in `folder`. Return the name for `open_teacher`."""
    if not isinstance(teacher, NetworkPlayer):
        return teacher.name
    checkpoint = Checkpoint(teacher.engine.network, teacher.settings.model_dump())
    save_checkpoint(folder / TEACHER_FILE, checkpoint)
    return TEACHER_FILE


def read_finished_games(file: Path, settings: Settings, report: Report) -> tuple[list[Game], int]:
    """Return the games in which a pawn reached its goal, and the number of others."""
    games, unfinished = [], 0
    for game in read_games(file, settings.start):
        if is_lost(state_after(settings.start, game)):
            games.append(game)
        else:
            unfinished += 1
        report(Advance(finished=1, positions=len(game)))
    if not games:
        raise WallzeroError(f"{file} holds no game in which a pawn reached its goal")
    return games, unfinished


def keep_games(games: Sequence[Game], folder: Path, settings: Settings) -> str:
    """Save the games, shuffled, in `folder`. Return the name for `open_teacher`."""
    shuffled = [
        games[index] for index in np.random.default_rng(settings.seed).permutation(len(games))
    ]
    arrays = games_as_arrays(shuffled)
    write_archive(folder / GAMES_FILE, GAMES_FORMAT, Archive({"games": settings.games}, arrays))
    return GAMES_FILE


def open_teacher(name: str, folder: Path, settings: Settings) -> Teacher:
    if name == GAMES_FILE:
        return RecordedGames(folder / name, settings)
    player = load_for_self_play(str(folder / name) if name == TEACHER_FILE else name)
    return PlayerTeacher(with_engine_options(player, None, settings.cache_megabytes), settings)


def train_student(
    student: Checkpoint | None, latest: Checkpoint, steps: int, learners: Learners, stages: Stages
) -> tuple[Checkpoint | None, Metrics]:
    """Train the student, if the settings ask for one, for `student_effort` times `steps`."""
    settings = Settings.stored(latest.settings)
    if (architecture := settings.student_architecture) is None or not steps:
        return None, {}
    if not student or student.network.architecture != architecture:
        student = Checkpoint(random_network(architecture, settings.seed), latest.settings)
    steps = max(1, round(settings.student_effort * steps))
    learners.position_lr_factor = 1  # It begins from random weights, however far the run has come.
    with stages.stage("student", steps) as stage:
        student, losses = learners.of(student).learn(student, latest.iteration, steps, stage)
    key = settings.key(latest.iteration, Purpose.AGREEMENT)
    agreement = _agreement(learners.of(student), learners.of(latest), settings.batch_size, key)
    return replace(student, settings=latest.settings), {"student": losses | agreement}


def _agreement(student: Learner, main: Learner, batch_size: int, key: int) -> dict[str, float]:
    """Measure on replay samples how often the top moves agree, and the mean gap in value."""
    random, same, gaps = np.random.default_rng(key), [], []
    for _ in range(0, _COMPARED_POSITIONS, batch_size):
        batch = main.draw(random)
        ours, theirs = student.predict(batch), main.predict(batch)
        same.append(legal_logits(ours, batch).argmax(1) == legal_logits(theirs, batch).argmax(1))
        gaps.append((ours.value - theirs.value).abs())
    means = (torch.cat(each).float().mean().item() for each in (same, gaps))
    return dict(zip(("agreement", "value_gap"), means, strict=True))
