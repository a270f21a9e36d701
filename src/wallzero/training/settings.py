"""Every setting of a training run, as one flat list."""

import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from wallzero._support.rng import MAX_SEED, subkey
from wallzero.errors import WallzeroError
from wallzero.net.architecture import MAX_BLOCKS, MAX_CHANNELS, Architecture, Network
from wallzero.net.cache import DEFAULT_MEGABYTES
from wallzero.net.formats.classic_settings import CLASSIC_BEHAVIOUR
from wallzero.search.engine import Engine
from wallzero.search.settings import (
    MAX_GAMES,
    MAX_MOVE_CAP,
    MAX_SIMULATIONS,
    GameSettings,
)

FIXED = (*Architecture.model_fields, "seed")
"""The settings that the user cannot change once a run has begun."""
SHAPE = ("blocks", "channels", "block_kinds")
"""Those of them that a student can differ in."""
SCHEDULABLE = (
    *("blocks", "games", "sims", "considered", "c_scale", "td_lambda", "value_weight", "overlap"),
    *("samples_per_position", "batch_size", "learning_rate", "muon_rate", "weight_averaging"),
    *("race_lambda", "copy_share", "random_share", "rating_positions"),
)
"""The settings that `schedule` can change."""

_ASSIGNMENT = r"(\w+)\s*=\s*([\w.+-]+)"
_SCHEDULE_STEP = rf"\s*[1-9]\d*(_\d+)*\s*:\s*{_ASSIGNMENT}((\s*,\s*|\s+){_ASSIGNMENT})*\s*"
_LEGACY_DEFAULTS = {"quantized": False, "teacher_games": 0}
"""For each setting that a stored run may lack, and whose default is not how that run trained."""


def with_legacy_defaults(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings, with those that their release lacked set to what that release did."""
    classic = CLASSIC_BEHAVIOUR if stored.get("network") == "classic" else {}
    rating = {"rating_positions": 5_000_000} if stored.get("preset") == "gpu" else {}
    return _LEGACY_DEFAULTS | classic | rating | dict(stored)


def read_schedule(text: str) -> dict[int, dict[str, str]]:
    """The settings that change, by the positions from which they hold, earliest first."""
    changes: dict[int, dict[str, str]] = {}
    for step in filter(str.strip, text.split(";")):
        if not re.fullmatch(_SCHEDULE_STEP, step):
            raise ValueError(f"{step.strip()!r} should be like '5000: sims=64, games=96'")
        values = changes.setdefault(int(step.partition(":")[0]), {})
        for name, value in re.findall(_ASSIGNMENT, step):
            if name not in SCHEDULABLE:
                raise ValueError(f"cannot change {name}, only {', '.join(SCHEDULABLE)}")
            values[name] = value
    return dict(sorted(changes.items()))


def changes_by(schedule: str, positions: int) -> dict[str, str]:
    """The settings that a schedule has changed once so many positions have been played."""
    passed = (values for start, values in read_schedule(schedule).items() if start <= positions)
    return {name: value for values in passed for name, value in values.items()}


def write_schedule(changes: Mapping[int, Mapping[str, object]]) -> str:
    return "; ".join(
        f"{positions}: " + ", ".join(f"{name}={value}" for name, value in values.items())
        for positions, values in changes.items()
        if values
    )


class Settings(GameSettings, Architecture):
    sims: int = Field(default=32, ge=1, le=MAX_SIMULATIONS)
    """Simulations a move."""
    preset: str = "cpu"
    """The preset that the run began from."""
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    """Decides the first weights, every game and every batch."""
    iterations: int = Field(default=20_000, ge=1)
    """Where to stop if neither `--iterations` nor `--minutes` is given."""
    schedule: str = ""
    """Settings that change after so many positions, as in `5000: sims=64, games=96; 9000: ...`."""
    games: int = Field(default=128, ge=1, le=MAX_GAMES)
    """Self-play games an iteration; with `continuous`, the games that are played at once."""
    continuous: bool = False
    """Play on without pause: a finished game's slot begins the next, and games span iterations."""
    rounds: int = Field(default=16, ge=1, le=MAX_MOVE_CAP)
    """With `continuous`, the moves that every slot makes in an iteration."""
    horizon: int = Field(default=16, ge=1, le=MAX_MOVE_CAP)
    """With `continuous`, the plies that a position waits for its game's end before it is used."""
    overlap: bool = False
    """On a CPU, learn while the next games are played; those are learnt from an iteration later."""
    cache_megabytes: float = Field(default=DEFAULT_MEGABYTES, ge=0, le=2**20)
    """Size of the evaluation cache, for each network in each CPU worker; 0 turns it off."""
    quantized: bool = True
    """On a CPU, run our network in 16-bit integers during self-play, which is quicker."""
    teacher_iterations: int = Field(default=10, ge=1)
    """The most iterations whose games `--teacher` plays, before self-play takes over."""
    teacher_games: int = Field(default=20, ge=0, le=MAX_GAMES)
    """Games against the teacher after each of those. Scoring half ends its phase; 0 plays none."""

    replay_size: int = Field(default=60_000, ge=1)
    """The newest positions that are kept to learn from."""
    replay_start: int = Field(default=0, ge=0)
    """The replay's size at first, from which it grows to `replay_size`; 0 starts at full size."""
    recent_share: float = Field(default=0, ge=0, le=1)
    """Share of each batch that is drawn from the newest iteration alone."""
    reanalyze: float = Field(default=0, ge=0, le=1)
    """Share of the replay that the best network searches again each iteration."""
    reanalysis_weight: float = Field(default=0.5, ge=0, le=1)
    """How far such a search moves the position's return towards its own value."""
    td_lambda: float = Field(default=0.9, ge=0, le=1)
    """The TD(lambda) mix of later search values in a position's return; 1 is the bare result."""
    race_lambda: float = Field(default=0, ge=0, le=1)
    """The least `td_lambda` in races and in symmetric play, where searches miss distant jumps."""
    discount: float = Field(default=0.995, gt=0, le=1)
    """Shrinks the return with each ply, so that a quick win is worth more than a slow one."""
    step_value: float = Field(default=0, ge=0, le=1)
    """The return of a game drawn at the move cap, for each step of lead that it ended with."""
    value_lambda: float = Field(default=1, ge=0, le=1)
    """Share of the return in the value target; the rest is the position's own search value."""
    race_share: float = Field(default=1, gt=0, le=1)
    """Share of the positions without walls in hand that is kept to learn from."""
    mirror: bool = True
    """Show half of each batch mirrored left to right."""

    value_weight: float = Field(default=1, gt=0, le=1000)
    """Weight of the value loss, beside the policy loss."""
    auxiliary_heads: bool = False
    """Also teach our network the game's margin, the pawns' later paths and the walls to come."""
    steps: int = Field(default=0, ge=0, le=1_000_000)
    """Learning steps an iteration; 0 means as many as `samples_per_position` asks for."""
    samples_per_position: float = Field(default=2, gt=0, le=1000)
    """Samples learnt from for each new position."""
    batch_size: int = Field(default=256, ge=2, le=2**20)
    """Samples a step."""
    learning_rate: float = Field(default=3e-3, gt=0)
    """AdamW's step size."""
    muon_rate: float = Field(default=0, ge=0, le=1)
    """Muon's step size for the trunk's filters; 0 leaves them to AdamW."""
    warmup_steps: int = Field(default=30, ge=0)
    """Steps over which the step sizes rise from zero."""
    decay_positions: int = Field(default=0, ge=0)
    """After so many positions, step sizes halve each time the run grows fourfold; 0 means never."""
    decay_share: float = Field(default=0, ge=0, le=1)
    """The last share of `--minutes`, over which the step sizes fall to nearly nothing."""
    weight_decay: float = Field(default=0.01, ge=0)
    """Decoupled weight decay, as a share of the step size."""
    max_gradient_norm: float = Field(default=2, ge=0)
    """Longer gradients are scaled down to this; 0 leaves them alone."""
    weight_averaging: float = Field(default=0.97, ge=0, lt=1)
    """Decay, each step, of the average of the weights that plays and is saved; 0 is none."""
    capture_steps: bool = False
    """With the `cuda` extra, replay each step's batch and both its passes as one CUDA graph."""

    gate_games: int = Field(default=0, ge=0, le=MAX_GAMES)
    """Games that a new network plays against the best; with 0 it is always promoted."""
    gate_score: float = Field(default=0.55, ge=0, le=1)
    """Share of the decided games that it must win."""
    gate_openings: bool = True
    """Vary the gate's games by random openings, rather than by noise in the search."""
    gate_resets: bool = False
    """Go back to the best network, optimizer included, when the gate is failed."""
    gate_delay: int = Field(default=0, ge=0)
    """Iterations that go on while the CPU plays a gate; with 0, training waits for each gate."""
    minimax_every: int = Field(default=0, ge=0)
    """Iterations between matches of the best network against `minimax:2`; 0 means never."""
    minimax_games: int = Field(default=20, ge=1, le=MAX_GAMES)
    """Games in such a match."""

    rating_positions: int = Field(default=20_000, ge=0)
    """The fewest positions of self-play between two ratings of the run; 0 never rates it."""

    student_blocks: int = Field(default=0, ge=0, le=MAX_BLOCKS)
    """Train a student with this many blocks, to take over the run; 0 keeps `blocks`."""
    student_channels: int = Field(default=0, ge=0, le=MAX_CHANNELS)
    """The student's channels; 0 keeps `channels`."""
    student_block_kinds: str = ""
    """The student's kinds of block; empty keeps `block_kinds`."""
    student_effort: float = Field(default=2, gt=0, le=1000)
    """The student's steps for each of the run's own."""
    student_every: int = Field(default=5, ge=1)
    """Iterations between the student's gates, in which it needs `gate_score` against the best."""
    student_games: int = Field(default=100, ge=1, le=MAX_GAMES)
    """Games in such a gate."""

    @field_validator("schedule")
    @classmethod
    def _check_schedule(cls, text: str) -> str:
        for values in (changes := read_schedule(text)).values():
            try:
                cls.checked(values)
            except WallzeroError as error:
                raise ValueError(str(error).removeprefix("bad setting: ")) from error
        return write_schedule(changes)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.gate_resets and self.gate_delay:
            raise ValueError(
                "gate_resets needs each gate's result at once, so gate_delay must be 0"
            )
        if "blocks=" in self.schedule and not self.can_deepen:
            raise ValueError("a schedule can deepen only our own network, and not beside a student")
        try:
            if self.student_architecture and self.network == "custom":
                raise ValueError(
                    "a custom network's shape is its factory's, so it can have no student"
                )
        except WallzeroError as error:
            raise ValueError(str(error).replace("bad setting: ", "the student's ")) from error
        return self

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """The settings of a run or checkpoint of any release."""
        return cls.among(with_legacy_defaults(values))

    def engine(self, network: Network) -> Engine:
        return Engine(network, self, self.cache_megabytes, self.quantized)

    def key(self, *counters: int) -> int:
        """The run's random key for an iteration, a purpose, or both."""
        return subkey(0, self.seed, *counters)

    @property
    def can_deepen(self) -> bool:
        """Whether a schedule may add blocks. A student would undo that each time it took over."""
        has_student = any(getattr(self, f"student_{name}") for name in SHAPE)
        return self.network == "wallzero" and not has_student

    @property
    def student_architecture(self) -> Architecture | None:
        """None if no student is asked for, or if it has taken over."""
        asked = {name: value for name in SHAPE if (value := getattr(self, f"student_{name}"))}
        wanted = Architecture.among(dict(self) | asked)
        return None if wanted == self.architecture else wanted

    @property
    def architecture(self) -> Architecture:
        return Architecture.among(dict(self))
