"""Exceptions for failures that the user can correct."""


class RaplError(Exception):
    """A user-facing error. Its message states the cause and the remedy in non-technical language."""


class JobCancelledError(RaplError):
    """The user requested that the running job stop."""


class ConflictError(RaplError):
    """A decision was refused, because its leaves or classes have changed since the user saw them."""


class DamagedProjectError(RaplError):
    """The project's database is corrupt. `restore_project` replaces it with a backup."""
