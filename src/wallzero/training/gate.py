"""Choosing the network that plays: by a match against the best so far, if the settings ask."""

from wallzero._support.rng import Purpose
from wallzero.arena.background import BackgroundMatches
from wallzero.arena.match import Match, Outcome, play_games
from wallzero.arena.openings import random_openings
from wallzero.arena.rating import Tally
from wallzero.game.actions import games_as_arrays, games_of_arrays
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.players.base import PlayerSpec
from wallzero.players.builtin import MinimaxPlayer
from wallzero.players.network import NetworkPlayer
from wallzero.training.schedule import next_checkpoint
from wallzero.training.settings import Settings
from wallzero.training.stages import Stages
from wallzero.training.state import Candidates, RunState
from wallzero.workers.base import Workers
from wallzero.workers.progress import Metrics

GATE, STUDENT_GATE, TEACHER_GATE, MINIMAX = "gate", "student_gate", "teacher_gate", "minimax"


def play_in_stage(
    name: str, match: Match, workers: Workers | BackgroundMatches, stages: Stages
) -> list[Outcome]:
    """Play a match as a stage that the deadline may suspend, or wait for a background match."""
    with stages.stage(name, len(match.games)) as stage:
        if isinstance(workers, BackgroundMatches):
            games = workers.wait(name, stage.report)
        else:
            games = play_games(_continued(name, match, stages), workers, stage.report)
        moves = games_as_arrays([game.moves for game in games])
        stage.keep(moves, all(game.has_ended for game in games))
    return [game.outcome() for game in games]


def _continued(name: str, match: Match, stages: Stages) -> Match:
    begun = dict(enumerate(games_of_arrays(work))) if (work := stages.work[name]) else None
    return match._replace(deadline=stages.deadline, begun=begun)


def passes(tally: Tally, gate_score: float) -> bool:
    """Whether the wins are at least `gate_score` of the decided games. All draws is a failure."""
    decided = tally.wins + tally.losses
    return decided > 0 and tally.wins / decided >= gate_score


class Gate:
    """Plays the matches of the iteration that follows `before`, and decides who is promoted.

    A delayed gate is decided a fixed number of iterations after it began, however long it took, so
    the run does not depend on the machine's speed.
    """

    def __init__(
        self,
        settings: Settings,
        before: RunState,
        workers: Workers,
        background: BackgroundMatches,
        stages: Stages,
    ) -> None:
        self._settings, self._before, self._stages = settings, before, stages
        self._workers, self._background = workers, background
        self.metrics: Metrics = {}
        if before.candidates and settings.gate_delay:
            for name, match in self._gates(before.candidates, before.best).items():
                background.begin(name, _continued(name, match, stages))

    def judge(self, state: RunState) -> RunState:
        """Decide the gates that are due. With a delay, the newest networks become candidates."""
        settings, delay = self._settings, self._settings.gate_delay
        candidates = (delay and self._before.candidates) or Candidates(state.latest, state.student)
        if not settings.gate_games:
            state = state._replace(best=state.latest)
        if state.latest.iteration >= candidates.latest.iteration + delay:
            gates = self._gates(candidates, self._before.best)
            tallies = {name: self._play(name, gates[name], delay > 0) for name in gates}
            passed = {name for name in gates if passes(tallies[name], settings.gate_score)}
            if STUDENT_GATE in passed and state.student:
                latest = next_checkpoint(state.student, state.latest, state.latest.settings)
                state = state._replace(latest=latest, best=latest, student=None)
            elif GATE in passed:
                state = state._replace(best=candidates.latest)
            candidates = Candidates(state.latest, state.student)
        self.metrics["promoted"] = state.best is not self._before.best
        is_awaited = delay and self._gates(candidates, state.best)
        number = state.latest.iteration
        if settings.minimax_every and number % settings.minimax_every == 0:
            match = self._match(state.best, MinimaxPlayer(2), settings.minimax_games, number)
            self._play(MINIMAX, match)
        return state._replace(candidates=candidates if is_awaited else None)

    def has_caught_up(self, latest: Checkpoint, teacher: PlayerSpec | None) -> bool:
        """Whether the network scores half against its teacher, which then has little to teach."""
        if teacher is None or not (games := self._settings.teacher_games):
            return False
        match = self._match(latest, teacher, games, latest.iteration)
        return self._play(TEACHER_GATE, match).score >= 0.5

    def _gates(self, candidates: Candidates, best: Checkpoint) -> dict[str, Match]:
        settings, (latest, student) = self._settings, candidates
        number, gates = latest.iteration, {}
        # With no gate games the latest network is always the best, so a student must beat it.
        rival = self._player(best if settings.gate_games else latest)
        if settings.gate_games and best.iteration != number:
            gates[GATE] = self._match(latest, rival, settings.gate_games, number)
        is_due = number % settings.student_every < max(1, settings.gate_delay)
        if student and is_due and student.network.architecture == settings.student_architecture:
            gates[STUDENT_GATE] = self._match(student, rival, settings.student_games, number)
        return gates

    def _player(self, checkpoint: Checkpoint) -> NetworkPlayer:
        engine = self._settings.engine(checkpoint.network)
        return NetworkPlayer("network", engine, is_noisy=not self._settings.gate_openings)

    def _match(self, ours: Checkpoint, rival: PlayerSpec, games: int, iteration: int) -> Match:
        settings, key = self._settings, self._settings.key(iteration, Purpose.MATCH)
        start, cap, pairs = settings.start, settings.max_moves, (games + 1) // 2
        openings = random_openings(start, pairs, key, cap) if settings.gate_openings else [()]
        return Match((self._player(ours), rival), start, openings, range(games), cap, key)

    def _play(self, name: str, match: Match, in_background: bool = False) -> Tally:
        workers = self._background if in_background else self._workers
        tally = Tally.of(play_in_stage(name, match, workers, self._stages))
        self.metrics[name] = tally._asdict()
        return tally
