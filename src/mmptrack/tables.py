"""Reading CSV files that people may have typed, or saved from a spreadsheet."""

import csv
import io
import itertools
import mmap
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from mmptrack.errors import MmptrackError

MAX_TABLE_BYTES = 2**30

_WHOLE = {"frame", "id", "source_index", "scored"}
MAX_TITLE_LINES = 50
_BLOCK_BYTES = 2**26  # of memory, for parsing one block
_CELL_BYTES, _CHARACTER_BYTES = 80, 3  # what parsing takes, with a margin
_LINE = " line"  # no column has this name, since headings are stripped


def parsing_bytes(cells: int, characters: int) -> int:
    return _CELL_BYTES * cells + _CHARACTER_BYTES * characters


def require_memory(path: Path, size: int) -> None:
    """Refuse the file unless that many bytes are free. Polars aborts the process when an allocation fails."""
    pl.read_csv(b"a\n1")  # starts its threads, which take their share first
    try:
        mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY).close()
    except OSError as error:
        raise MmptrackError(
            f"{path} is too large for the memory that is left: it needs another {size / 2**20:,.0f} MiB. "
            "Allow more memory, or split the take."
        ) from error


def parse_table(
    path: Path,
    text: str,
    required: tuple[str, ...],
    optional: tuple[str, ...] = (),
    needed: tuple[str, ...] = (),
    unique: tuple[str, ...] = (),
    first_line: int = 1,
) -> pl.DataFrame:
    """The text of that file, with known columns as numbers and further ones as text.

    `optional` are regular expressions. Their columns may have empty cells, and may be absent unless `needed`.
    """
    cells, separator = _cells(path, text, (*required, *needed), first_line)
    known = re.compile("|".join((*required, *optional)))
    numeric = [name for name in cells.columns if known.fullmatch(name) and name != "camera"]
    table = cells.with_columns(_numbers(numeric, decimal_comma=separator != ","))
    filled = cells.count().row(0, named=True)
    finite = table.select(pl.col(numeric).is_finite().sum()).row(0, named=True)

    def refuse(wrong: pl.Series, name: str, fault: str) -> None:
        if wrong.any():
            row = cells.filter(wrong).row(0, named=True)
            raise MmptrackError(f"{path}, line {row[_LINE]}: {name} is {(row[name] or '')[:40]!r}, {fault}.")

    for name in required:
        refuse(cells[name].is_null(), name, "but every row needs a value there")
    for name in numeric:
        if finite[name] < filled[name]:
            refuse(cells[name].is_not_null() & ~table[name].is_finite().fill_null(False), name, "which is not a number")
        if name in _WHOLE:
            values = table[name]
            refuse(
                (values % 1 != 0) | (values < 0) | (values >= 2**31), name, "but must be a whole number from 0 to 2^31"
            )
    for name in {"scored", "visibility"}.intersection(numeric):
        refuse((table[name] < 0) | (table[name] > 1), name, "but must be from 0 to 1")
    for near, far in (("left", "right"), ("top", "bottom")):
        if far in required:
            refuse(table[far] < table[near], far, f"less than {near}. Give the box's edges, not its size")
    if unique:
        refuse(~table.select(pl.struct(unique).is_first_distinct()).to_series(), unique[-1], "twice in that frame")
    return table.drop(_LINE).cast(dict.fromkeys(_WHOLE.intersection(numeric), pl.Int64))


def parse_lines(
    path: Path, lines: Iterator[str], required: tuple[str, ...], optional: tuple[str, ...] = (), first_line: int = 1
) -> Iterator[pl.DataFrame]:
    """As `parse_table`, a block of rows at a time: cells as text take ten times the memory of their file."""
    start = list(itertools.islice(lines, MAX_TITLE_LINES))
    skipped, _, headings = _find_header(path, "".join(start), required)
    head = start[: skipped + 1]
    block: list[str] = []
    size = quotes = 0
    for line in itertools.chain(start[skipped + 1 :], lines):
        if size > _BLOCK_BYTES * (1 + quotes % 2):  # a quoted cell may go on in the next line
            yield parse_table(path, "".join(head + block), required, optional, first_line=first_line)
            first_line, block, size, quotes = first_line + len(block), [], 0, 0
        block.append(line)
        size += parsing_bytes(len(headings), len(line))
        quotes += line.count('"')
    yield parse_table(path, "".join(head + block), required, optional, first_line=first_line)


def _numbers(names: list[str], decimal_comma: bool) -> list[pl.Expr]:
    decimals = pl.col([name for name in names if name not in _WHOLE])
    texts = [
        decimals.str.replace(",", ".", literal=True) if decimal_comma else decimals,
        pl.col(_WHOLE.intersection(names) - {"scored"}),
        pl.col({"scored"}.intersection(names)).str.to_lowercase().replace({"true": "1", "false": "0"}),
    ]
    return [text.cast(pl.Float64, strict=False) for text in texts]


def _cells(path: Path, text: str, required: tuple[str, ...], first_line: int) -> tuple[pl.DataFrame, str]:
    """The rows that are not blank, as stripped text, with their line numbers."""
    skipped, separator, headings = _find_header(path, text, required)
    require_memory(path, parsing_bytes(text.count("\n") * len(headings), len(text)))
    try:
        cells = pl.read_csv(io.StringIO(text), separator=separator, skip_lines=skipped, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise MmptrackError(
            f"{path} is not a table with one value under each heading ({str(error).splitlines()[0]}). "
            "Look for an unclosed quote, or for decimal commas between comma separators."
        ) from error
    cells = cells[:, [index for index, name in enumerate(headings) if name]]
    cells.columns, stripped = list(filter(None, headings)), pl.all().str.strip_chars()
    cells = cells.select(pl.when(stripped != "").then(stripped))
    blank = pl.all_horizontal(pl.exclude(_LINE).is_null())
    return cells.with_row_index(_LINE, first_line + skipped + 1).filter(~blank), separator


def _find_header(path: Path, text: str, required: tuple[str, ...]) -> tuple[int, str, list[str]]:
    """The line that names the most required columns, its separator, and its headings with `X (m)` as `x_m`."""
    readings = [
        (
            number,
            separator,
            [
                re.sub(r"\W+", "_", cell).strip("_").lower()
                for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ],
        )
        for number, line in enumerate(text[: 2**16].split("\n")[:MAX_TITLE_LINES])
        if not number or re.search(r"[^\W\d_eE]", line)  # rows of numbers may be long
        for separator in ",;\t"
    ]
    number, separator, headings = max(readings, key=lambda reading: len(set(required).intersection(reading[2])))
    if missing := [name for name in required if name not in headings]:
        raise MmptrackError(
            f"{path} has no column {', '.join(missing)}. It needs a header line with {', '.join(required)}, "
            "separated by commas, semicolons or tabs."
        )
    named = sorted(filter(None, headings))
    if repeated := {name for name, following in itertools.pairwise(named) if name == following}:
        raise MmptrackError(f"{path}, line {number + 1}: the column {min(repeated)!r} appears twice. Remove one.")
    return number, separator, headings
