"""How the library tells a caller how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the stage's name, the units done and the units in all."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""
