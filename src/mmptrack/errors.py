"""The error that users are meant to see."""

import importlib
from types import ModuleType


class MmptrackError(Exception):
    """Bad input or a failed check. The message names the file, the cause and the remedy."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module of an optional extra, or say which line installs it."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise MmptrackError(
            f"This needs {module}, which failed to load ({error}). "
            f'In the mmptrack checkout, run: pip install ".[{extra}]"'
        ) from error
