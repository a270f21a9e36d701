"""The errors that wallzero raises on purpose."""


class WallzeroError(Exception):
    """A problem with what was asked for. Its message is one line that names the cause."""


class InvalidBoardError(WallzeroError, ValueError):
    """A board size or a number of walls that is not supported."""


class InvalidMoveError(WallzeroError, ValueError):
    """Text that names no move on this board."""


class IllegalMoveError(WallzeroError, ValueError):
    """A well-formed move that the rules forbid in this position."""


class DamagedFileError(WallzeroError):
    """A stored file that is missing, cut short, altered or of another kind."""


class EngineStartError(WallzeroError):
    """An outside engine that cannot be run, or that refuses its board or its options."""


class WorkerLostError(RuntimeError):
    """A worker process ended, or failed through no mistake of the user's."""


class GaveUpError(RuntimeError):
    """The watchdog has restarted the work too often to no avail."""
