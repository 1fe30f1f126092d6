"""YAML and JSON files that people write, read into typed values."""

import difflib
import json
import re
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import pydantic
import yaml

from mmptrack.errors import MmptrackError, NewerFormat
from mmptrack.files import read_text

MAX_YAML_BYTES = 2**18
MAX_JSON_BYTES = 2**24
MAX_NESTING = 20
MAX_YAML_VALUES = 100_000  # with every alias written out
_SHOWN_FAULTS = 4
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+")


class Document(pydantic.BaseModel):
    """A frozen value that refuses unknown keys and numbers that are not finite."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


D = TypeVar("D", bound=pydantic.BaseModel)


def read_yaml(path: Path, model: type[D]) -> D:
    return validate(model, load_yaml(path, model), path)


def load_yaml(path: Path, model: type[D]) -> Any:
    """Plain data for `model`. Every value is the text that was typed, so `1e-3` is a number and `007` can be a name."""
    text = read_text(path, MAX_YAML_BYTES)
    try:
        data = yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = f", line {mark.line + 1}" if mark else ""
        hint = " Indent with spaces, not tabs." if "\\t" in (error.problem or "") else ""
        hint += " The file has non-breaking spaces, as if pasted from a web page: retype them." * ("\xa0" in text)
        raise MmptrackError(
            f"{path}{line}: {'; '.join(filter(None, [error.context, error.problem]))}.{hint}"
        ) from error
    except yaml.YAMLError as error:
        raise MmptrackError(f"{path} is not YAML text ({str(error).splitlines()[0]}). Save it as UTF-8.") from error
    if isinstance(data, dict):  # a section whose entries are all commented out
        empty = {
            key for key, field in model.model_fields.items() if data.get(key, "") is None and field.default is not None
        }
        data = {key: value for key, value in data.items() if key not in empty}
    return {} if data is None else data


def read_json(path: Path, model: type[D]) -> D:
    return parse_json(read_text(path, MAX_JSON_BYTES), model, path)


def parse_json(text: str, model: type[D], source: object) -> D:
    try:
        data = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise MmptrackError(
            f"{source}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            "JSON has double quotes, decimal points, no comments and no comma after a last item."
        ) from error
    except RecursionError as error:
        raise MmptrackError(f"{source} is nested too deeply. Is it the right file?") from error
    except ValueError as error:
        raise MmptrackError(f"{source}: {error}.") from error
    return validate(model, data, source)


def validate(model: type[D], data: Any, source: object) -> D:
    """Build `model` from plain data, or name the source and the field at fault.

    A model whose `version` has a default reads no version above that.
    """
    _check_version(model, data, source)
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        # A misspelt key also makes its right spelling count as missing; the cause goes first.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        shown = "; ".join(_describe(fault, model) for fault in faults[:_SHOWN_FAULTS])
        more = f"; and {len(faults) - _SHOWN_FAULTS} more" if len(faults) > _SHOWN_FAULTS else ""
        raise MmptrackError(f"{source}: {shown}{more}" + "." * (not (shown + more).endswith("?"))) from error


def _check_version(model: type[pydantic.BaseModel], data: Any, source: object) -> None:
    newest = model.model_fields["version"].default if "version" in model.model_fields else None
    version = str(data.get("version")) if isinstance(data, dict) else ""
    if isinstance(newest, int) and re.fullmatch(r"\d{1,9}(\.\d+)?", version) and float(version) > newest:
        raise NewerFormat(f"{source} has format version {version}, from a newer mmptrack. Upgrade mmptrack.")


def _describe(fault: Mapping[str, Any], model: type[pydantic.BaseModel]) -> str:
    location, value = [part for part in fault["loc"] if part != "[key]"], fault["input"]
    text = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if fault["type"] == "extra_forbidden":
        text = _unknown_key(str(location[-1]), _keys_at(model, location[:-1]))
    elif fault["type"] == "missing":
        text = "is missing"
    elif fault["type"] == "too_long":
        text = f"has more than the limit of {fault['ctx']['max_length']:,} entries"
    elif fault["type"] in ("model_type", "dict_type"):
        text = "should hold `key: value` entries. Check the indentation, and the space after each colon"
    elif isinstance(value, str) and _DECIMAL_COMMA.fullmatch(value):
        text = f"{value[:40]} has a comma. Write numbers with a decimal point and nothing between thousands"
    elif isinstance(value, str | int | float) and fault["type"] != "value_error":
        text = f"{text.partition(', unable to')[0]}, but is {str(value)[:40]!r}"
    name = ".".join(part if part.isprintable() else repr(part) for part in (str(part)[:80] for part in location))
    return f"{name}: {text}" if name else text


def _unknown_key(key: str, known: list[str]) -> str:
    if key.isdigit():
        return "is no key. Was it part of a number with a decimal comma? Write a decimal point"
    if close := difflib.get_close_matches(key[:80].lower(), known, n=1):
        return f"unknown key. Did you mean {close[0]}?"
    return f"unknown key. The keys here are {', '.join(known)}"


def _keys_at(annotation: Any, location: list[Any]) -> list[str]:
    """The keys of the model that a location leads to."""
    if isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel):
        fields = annotation.model_fields
        if not location:
            return list(fields)
        return _keys_at(fields[location[0]].annotation, location[1:]) if location[0] in fields else []
    inner = location[1:] if typing.get_origin(annotation) in (dict, list, tuple) else location
    return [key for argument in typing.get_args(annotation) for key in _keys_at(argument, inner)]


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    entries = {}
    for key, value in pairs:
        if key in entries:
            raise ValueError(f"the key {key[:80]!r} appears twice. Keep one")
        entries[key] = value
    return entries


class _TextLoader(yaml.SafeLoader):
    """Gives only dicts, lists, text and None. It refuses repeated keys, and input past the limits."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        start: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._nesting = self._values = 0
        self._values_in: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, values_before = self.peek_event(), self._values
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise _refusal(f"nested deeper than the limit of {MAX_NESTING} levels", event)
        node: Any = super().compose_node(parent, index)
        self._nesting -= 1
        if isinstance(event, yaml.AliasEvent):
            self._values += self._values_in.get(id(node), MAX_YAML_VALUES + 1)  # unknown within itself
        else:
            self._values += 1
            self._values_in[id(node)] = self._values - values_before
        if self._values > MAX_YAML_VALUES:
            raise _refusal(f"holds more than the limit of {MAX_YAML_VALUES:,} values, counting aliases", event)
        if isinstance(node, yaml.ScalarNode) and not node.tag.endswith((":null", ":merge")):
            node.tag = self.DEFAULT_SCALAR_TAG
        return node

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _refusal(f"the key {str(key.value)[:80]!r} appears twice. Keep one", key)
            seen.add(str(key.value))
        return node


def _refusal(problem: str, at: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=at.start_mark)
