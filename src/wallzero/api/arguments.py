"""Checking the kinds and ranges of a program's arguments, so that a mistake names its argument."""

import pickle
from collections.abc import Callable, Iterable, Mapping
from inspect import signature
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from pydantic import Field

from wallzero._support.options import Options
from wallzero._support.rng import MAX_SEED
from wallzero.errors import WallzeroError
from wallzero.search.limit import MAX_MILLISECONDS, MAX_NODES
from wallzero.search.settings import MAX_GAMES

AnyPath: TypeAlias = str | PathLike[str]
Kind = TypeVar("Kind")


class Numbers(Options):
    """The ranges that the command line checks in its options."""

    games: int = Field(default=1, ge=1, le=MAX_GAMES)
    count: int = Field(default=1, ge=1, le=MAX_GAMES)
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    workers: int = Field(default=1, ge=1, le=512)
    sims: int | None = Field(default=None, ge=0, le=MAX_NODES)
    movetime: int | None = Field(default=None, ge=1, le=MAX_MILLISECONDS)
    iterations: int | None = Field(default=None, ge=0)
    minutes: float | None = Field(default=None, ge=0)
    checkpoints: int | None = Field(default=None, ge=1)
    newest: int | None = Field(default=None, ge=1)
    patience: float | None = Field(default=None, ge=0.1, le=86_400)
    # Here these only become plain integers. Their ranges are checked where they are used.
    size: int | None = None
    walls: int | None = None
    max_moves: int | None = None


def mistake(name: str, expected: str, value: object) -> WallzeroError:
    return WallzeroError(f"{name} should be {expected}, not {type(value).__name__}")


def instance(name: str, value: object, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise mistake(name, f"a {kind.__name__}", value)
    return value


def text_of(name: str, value: object, expected: str = "a path") -> str:
    text = fspath(value) if isinstance(value, PathLike) else value
    if not isinstance(text, str):
        raise mistake(name, expected, value)
    return text


def optional_path(name: str, value: object) -> Path | None:
    return None if value is None else Path(text_of(name, value))


def one_or_many(name: str, value: object) -> list[Any]:
    """Return `value` as a list. A string or a path counts as a single item."""
    if isinstance(value, Mapping):
        raise mistake(name, "a list", value)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def require_function(name: str, value: Callable[..., object] | None, *parameters: str) -> None:
    """Refuse a value that is neither None nor callable with these parameters."""
    expected = f"a function of ({', '.join(parameters)})"
    if value is None:
        return
    if not callable(value):
        raise mistake(name, expected, value)
    try:
        signature(value).bind(*parameters)
    except TypeError as error:
        raise WallzeroError(f"{name} should be {expected}: {error}") from error
    except ValueError:  # Some built-in functions do not say what they take.
        pass


def require_sendable(name: str, value: object, workers: int) -> None:
    try:
        if workers > 1:
            pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise WallzeroError(
            f"{name} must reach other processes, so define it at the top of a module, "
            f"or use workers=1 ({error})"
        ) from error


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))
