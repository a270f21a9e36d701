"""The notes printed before training: the plan, and the rating of a resumed checkpoint."""

from wallzero._support.deadline import NEVER
from wallzero.arena.elo_fit import Rating
from wallzero.net.cpu.learning import obstacle
from wallzero.net.devices import CPU, describe_device
from wallzero.training.presets import PRESETS
from wallzero.training.rating import ANCHORS, FEWEST_GAMES, describe_rating, rate
from wallzero.training.run.placement import Machine, describe_workers
from wallzero.training.schedule import scheduled
from wallzero.training.settings import Settings
from wallzero.training.stages import Stages
from wallzero.training.state import RunState
from wallzero.workers.base import Workers
from wallzero.workers.progress import Observer


def introduce(
    settings: Settings, state: RunState, workers: Workers, machine: Machine, observer: Observer
) -> RunState:
    """Show the plan and rate a newly resumed checkpoint. Return the state with that rating."""
    observer.note(_plan(scheduled(settings, state.totals.positions), machine, workers))
    has_just_resumed = "began_from" in state.latest.notes and state.record["metrics"] is None
    if not (has_just_resumed and settings.rating_positions):
        return state
    stages = Stages(observer, NEVER)
    rating = rate(state.best.network, settings, state.totals.elo, FEWEST_GAMES, workers, stages)
    observer.note(f"The checkpoint rates {describe_rating(rating)}")
    if _is_outdated(settings):
        observer.note(_faster_way(settings, rating))
    return state._replace(totals=state.totals._replace(elo=round(rating.elo)))


def _plan(settings: Settings, machine: Machine, workers: Workers) -> str:
    learner = describe_device(machine.learner_device)
    shape = f"{settings.blocks}x{settings.channels}"
    if settings.network == "custom":
        shape = "custom"
    elif machine.learner_device == CPU and (reason := obstacle(settings.architecture.graph)):
        learner += f" by PyTorch and not our kernels, since {reason}"
    return (
        f"Preset {settings.preset}: {settings.size}x{settings.size}, {settings.walls} walls, "
        f"{shape} network, {settings.search} search of {settings.sims} simulations. "
        f"Learning on {learner}; self-play on {describe_workers(workers.devices)}"
    )


def _is_outdated(settings: Settings) -> bool:
    """Whether it trains as the original does, or as the `cpu` preset of 0.1.0 did."""
    is_old_cpu = settings.preset == "cpu" and not (settings.schedule or settings.quantized)
    return settings.network == "classic" or (settings.network == "wallzero" and is_old_cpu)


def _faster_way(settings: Settings, rating: Rating) -> str:
    """Advise the user of an outdated checkpoint on how to start a run that learns faster.

    A new run passes `club` within minutes, so only a stronger network is suggested as a teacher.
    """
    board = {"size": settings.size, "walls": settings.walls}
    options = "".join(f" --set {name}={value}" for name, value in board.items())
    if board.items() <= PRESETS["quick"].items():
        options = " --preset quick"
    elif settings.start == Settings().start:
        options = ""
    if rating.elo_low > ANCHORS["club"] and not options:
        options = " --teacher CHECKPOINT"
    return (
        "This checkpoint's settings learn much more slowly than today's. The quicker way to a "
        f"stronger network is a new run: wallzero train --run runs/new{options}"
    )
