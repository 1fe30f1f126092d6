"""YAML and JSON files that people write, read into typed values."""

import json
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from mmptrack.errors import MmptrackError
from mmptrack.files import read_text


class Document(pydantic.BaseModel):
    """A frozen value that refuses unknown keys and numbers that are not finite."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


D = TypeVar("D", bound=pydantic.BaseModel)


def validate(model: type[D], data: Any, source: object) -> D:
    """Build `model` from plain data, or name the source and the field at fault."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise MmptrackError(f"{source}: {'; '.join(faults)}") from error


def read_yaml(path: Path, model: type[D]) -> D:
    return validate(model, yaml.safe_load(read_text(path, 2**20)) or {}, path)


def read_json(path: Path, model: type[D]) -> D:
    return validate(model, json.loads(read_text(path, 2**24)), path)
