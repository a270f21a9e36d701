"""Fingerprints of a user's functions and classes, to notice changes without storing the code."""

import hashlib
from collections.abc import Iterator
from dis import get_instructions
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_PLAIN = (bool, int, float, str, bytes, type(None))
_MOST_BYTES = 4096  # the contents of a larger array are left out of the digest


def describe_code(function: Any) -> str:
    """Describe a function or class by its name and a digest, as in `__main__.Net 1a2b3c4d`.

    The digest covers the code, the numbers and strings bound to it, and the functions and classes
    of the same module that it uses. So one loss with two different weights has two descriptions.
    """
    named = function.func if isinstance(function, partial) else function
    named = named if hasattr(named, "__qualname__") else type(named)
    parts = "\0".join(_parts_of(function, named.__module__, {}))
    digest = hashlib.sha256(parts.encode()).hexdigest()
    return f"{named.__module__}.{named.__qualname__} {digest[:8]}"


def _parts_of(value: Any, module: str, seen: dict[int, Any]) -> Iterator[str]:
    if isinstance(value, _PLAIN):
        yield repr(value)
    elif id(value) not in seen:
        seen[id(value)] = value  # Stops cycles. The reference keeps the id from being reused.
        yield type(value).__qualname__
        for part in _members_of(value, module):
            yield from _parts_of(part, module, seen)


def _members_of(value: Any, module: str) -> list[Any]:
    match value:
        case tuple() | list():
            return list(value)
        case set() | frozenset():
            return sorted(value, key=repr)
        case dict():
            return list(value.items())
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case FunctionType() if value.__module__ == module:
            code, closure = value.__code__, value.__closure__ or ()
            cells = [cell.cell_contents for cell in closure if not _is_empty(cell)]
            named = [value.__globals__.get(name) for name in _globals_read_by(code)]
            bound = [*(value.__defaults__ or ()), value.__kwdefaults__, *cells, *named]
            read = [_attributes(each).get(name) for each in bound for name in code.co_names]
            return [code, *bound, *read]
        case type() if value.__module__ == module:
            own = [each for name, each in vars(value).items() if not name.startswith("__")]
            special = [vars(value).get(name) for name in ("__init__", "__call__")]
            return [*value.__bases__, *own, *special]
        case _ if type(value).__module__ == module:
            return [type(value), getattr(value, "__dict__", None)]
        case _ if isinstance(getattr(value, "nbytes", None), int):  # an array or a tensor
            return [value.tolist() if value.nbytes <= _MOST_BYTES else value.nbytes]
        case _:  # Another module's object, such as `HuberLoss(delta=2)`.
            options = _attributes(value).values() if callable(value) else ()
            plain = [each for each in options if isinstance(each, _PLAIN)]
            return [getattr(value, "__qualname__", None), *plain]


def _is_empty(cell: CellType) -> bool:
    """Whether a closure's variable is not assigned yet. Cells compare by their contents."""
    return cell == CellType()


def _globals_read_by(code: CodeType) -> Iterator[str]:
    """Yield the names of the globals that the code reads, in its inner functions too."""
    for instruction in get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _globals_read_by(instruction.argval)


def _attributes(value: Any) -> dict[str, Any]:
    """The attributes of an instance, such as parsed arguments. Empty for a class or a module."""
    return {} if isinstance(value, type | ModuleType) else getattr(value, "__dict__", {})
