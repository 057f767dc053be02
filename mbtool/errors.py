"""Failures that the user can mend: each names its cause and its remedy."""

import difflib
from collections.abc import Iterable


class MbtoolError(Exception):
    """A failure that the user can mend, such as a missing file or a wrong name.

    Args:
        cause: What went wrong, as a sentence.
        remedy: What to do about it. Both are kept as attributes.

    Examples:
        >>> try:
        ...     load("builtin:character")
        ... except MbtoolError as error:
        ...     print(error.cause)
        There is no run named 'builtin:character'.
    """

    exit_code = 1

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause
        self.remedy = remedy


class UsageError(MbtoolError):
    """The command asks for something that cannot be meant."""

    exit_code = 2


def unknown_name(
    kind: str, name: str, known: Iterable[str], remedy: str | None = None
) -> UsageError:
    """The error for a mistyped name, with the nearest known one."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    guess = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return UsageError(
        f"There is no {kind} named '{name}'.",
        guess + (remedy or f"Choose from: {', '.join(choices)}."),
    )
