"""Presets, and the order in which sources of settings override each other."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from wallzero.errors import WallzeroError
from wallzero.net.formats.classic_settings import CLASSIC_BEHAVIOUR
from wallzero.training.settings import (
    FIXED,
    SHAPE,
    Settings,
    changes_by,
    read_schedule,
    with_legacy_defaults,
    write_schedule,
)

FORMAT_VERSION = 3
"""Of a settings file, and of the run folder that it heads."""

ANY_GUMBEL = "auto"
"""As a value of `search`: the Gumbel search that goes with the network."""

PRESETS: dict[str, dict[str, Any]] = {
    "quick": {
        "size": 5,
        "walls": 3,
        "max_moves": 60,
        "sims": 96,
        "c_scale": 0.15,
        "random_plies": 6,
        "games": 128,
        "replay_size": 20_000,
        "race_share": 0.3,
        "td_lambda": 0.7,
        "batch_size": 128,
        "iterations": 130,
    },
    "cpu": {
        "detours": True,
        "max_moves": 160,
        "c_scale": 0.3,
        "copy_share": 0.1,
        "games": 48,
        "td_lambda": 0.93,
        "step_value": 0.15,
        "replay_start": 2000,
        "replay_size": 1_200_000,
        "race_share": 0.15,
        "value_weight": 2,
        "auxiliary_heads": True,
        "samples_per_position": 2.5,
        "batch_size": 128,
        "muon_rate": 0.02,
        "decay_positions": 200_000,
        "weight_averaging": 0.98,
        "schedule": (
            "80_000: considered=8, c_scale=0.2, random_share=0.4, td_lambda=0.9, value_weight=3,"
            " samples_per_position=1.75, overlap=true;"
            "1_000_000: blocks=6, games=96, batch_size=256, weight_averaging=0.995;"
            "2_000_000: td_lambda=0.8, race_lambda=1, copy_share=0.2;"
            "4_000_000: sims=48, considered=12, samples_per_position=2.5, weight_averaging=0.999"
        ),
    },
    "gpu": {
        "blocks": 6,
        "channels": 64,
        "detours": True,
        "max_moves": 160,
        "c_scale": 0.2,
        "random_share": 0.4,
        "copy_share": 0.2,
        "games": 1024,
        "continuous": True,
        "horizon": 32,
        "replay_start": 4000,
        "replay_size": 4_000_000,
        "race_lambda": 1,
        "race_share": 0.25,
        "step_value": 0.15,
        "value_weight": 2,
        "auxiliary_heads": True,
        "batch_size": 512,
        "learning_rate": 2e-3,
        "muon_rate": 0.02,
        "warmup_steps": 100,
        "decay_positions": 3_000_000,
        "decay_share": 0.3,
        "weight_averaging": 0.98,
        "capture_steps": True,
        "gate_delay": 16,
        "rating_positions": 5_000_000,
        "schedule": (
            "1_500_000: games=4096, batch_size=1024, td_lambda=0.85, value_weight=3,"
            " weight_averaging=0.995;"
            "10_000_000: games=8192, sims=64, batch_size=2048, samples_per_position=2.5,"
            " weight_averaging=0.998, rating_positions=15_000_000"
        ),
    },
    "standard": CLASSIC_BEHAVIOUR
    | {
        "blocks": 5,
        "channels": 64,
        "sims": 120,
        "games": 30,
        "sampled_plies": 12,
        "steps": 400,
        "iterations": 100,
    },
    "fast": CLASSIC_BEHAVIOUR
    | {
        "size": 5,
        "walls": 3,
        "sims": 60,
        "games": 30,
        "sampled_plies": 8,
        "max_moves": 80,
        "replay_size": 20_000,
        "steps": 1000,
        "batch_size": 128,
        "iterations": 60,
    },
}


def preset_settings(name: str) -> dict[str, Any]:
    """Every setting of a preset, except the seed."""
    if name not in PRESETS:
        raise WallzeroError(f"unknown preset {name!r}: choose from {', '.join(PRESETS)}")
    return Settings.checked(PRESETS[name] | {"preset": name}).model_dump(exclude={"seed"})


def resolve_settings(
    base: Mapping[str, Any], overrides: Mapping[str, Any], positions: int = 0
) -> Settings:
    """Merge `base`, a different preset if `overrides` names one, and `overrides`. Later ones win.

    A new schedule does not undo what the old one has changed in the `positions` played so far.
    """
    preset = str(overrides.get("preset", base.get("preset", "cpu")))
    chosen = {} if preset == base.get("preset") else preset_settings(preset)
    passed = {}
    if "schedule" in overrides and _schedule_of(overrides) != _schedule_of(base):
        passed = changes_by(_schedule_of(base), positions)
        passed.pop("blocks", None)  # `base` has the blocks that its network has.
    values = {**with_legacy_defaults(base), **passed, **chosen, **overrides}
    if overrides.get("search") == ANY_GUMBEL:
        values["search"] = "classic" if values.get("network") == "classic" else "gumbel"
    if "schedule" not in overrides:  # What the user sets is to hold for the whole run.
        values["schedule"] = _schedule_without(_schedule_of(values), overrides, values)
    return Settings.checked(values)


def _schedule_of(values: Mapping[str, Any]) -> str:
    return Settings.checked({"schedule": values.get("schedule", "")}).schedule


def _schedule_without(schedule: str, names: Iterable[str], values: Mapping[str, Any]) -> str:
    """Take these settings out of a schedule, and `blocks` too if `values` rule out deepening."""
    dropped = set(names)
    deciding = values.keys() & {"network", *(f"student_{name}" for name in SHAPE)}
    if not Settings.checked({name: values[name] for name in deciding}).can_deepen:
        dropped.add("blocks")
    return write_schedule(
        {
            start: {name: value for name, value in changes.items() if name not in dropped}
            for start, changes in read_schedule(schedule).items()
        }
    )


def require_unchanged(before: Mapping[str, Any], after: Settings, holder: object) -> None:
    for name in FIXED:
        if name in before and before[name] != getattr(after, name):
            value = getattr(after, name)
            remedy = (
                f"--set student_{name}={value} in its place trains such a network to take over"
                if name in SHAPE
                else "begin a run from nothing, in another --run"
            )
            raise WallzeroError(
                f"{name} cannot change from {before[name]} to {value}: "
                f"{holder} was trained with it; {remedy}"
            )


def read_settings_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise WallzeroError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise WallzeroError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise WallzeroError(f"{path} is not valid TOML: {error}") from error
    if (version := values.pop("format_version", FORMAT_VERSION)) not in range(
        1, FORMAT_VERSION + 1
    ):
        raise WallzeroError(f"{path} has format version {version}; upgrade wallzero")
    return values


def gather_overrides(
    file: Path | None, assignments: Iterable[str], flags: Mapping[str, Any]
) -> dict[str, Any]:
    """Merge a settings file, `KEY=VALUE` texts and the flags that are not None. Later ones win."""
    written = read_settings_file(file) if file else {}
    given: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise WallzeroError(f"--set takes KEY=VALUE, not {assignment!r}")
        given[name.strip().replace("-", "_")] = value.strip().strip("\"'")
    given |= {name: value for name, value in flags.items() if value is not None}
    if "schedule" in written and "schedule" not in given:
        chosen = _edited(written) | given
        written["schedule"] = _schedule_without(_schedule_of(written), chosen, chosen)
    return written | given


def _edited(written: Mapping[str, Any]) -> dict[str, Any]:
    """If a file has its preset's schedule, the settings in which it differs from that preset."""
    preset = preset_settings(str(written.get("preset", "cpu")))
    if _schedule_of(written) != preset["schedule"]:
        return {}
    return {name: value for name, value in written.items() if value != preset.get(name)}
