import pytest

from mmptrack.documents import Document, read_json, read_yaml
from mmptrack.errors import MmptrackError


class Part(Document):
    size_m: float = 1.0
    count: int = 1
    shown: bool = False
    label: str | None = None


class Whole(Document):
    version: int = 1
    parts: dict[str, Part] | None = None


@pytest.fixture
def read(tmp_path):
    def from_text(text, suffix="yaml"):
        path = tmp_path / f"file.{suffix}"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return {"yaml": read_yaml, "json": read_json}[suffix](path, Whole)

    return from_text


def test_yaml_means_what_was_typed(read):
    parts = read(
        "parts:\n  007: {size_m: 1e-3, count: 010, shown: Yes, label: no}\n  1.10: {label: 12:30}\n  on: {label: }"
    ).parts
    assert parts == {
        "007": Part(size_m=0.001, count=10, shown=True, label="no"),
        "1.10": Part(label="12:30"),
        "on": Part(),
    }


def test_anchors_and_merges_share_values(read):
    parts = read("parts:\n  a: &a {size_m: 2, count: 3}\n  b: *a\n  c: {<<: *a, count: 4}").parts
    assert (parts["b"], parts["c"]) == (Part(size_m=2, count=3), Part(size_m=2, count=4))


@pytest.mark.parametrize(("suffix", "text"), [("yaml", "parts:\r\n  é: {}\r\n"), ("json", '{"parts":\r\n{"é": {}}}')])
def test_a_file_saved_on_windows_reads_like_a_clean_one(read, suffix, text):
    assert read("\ufeff" + text, suffix) == Whole(parts={"é": Part()})


def test_an_empty_file_gives_the_defaults(read):
    assert read("# nothing yet\n") == Whole()


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 8}]\n" for n in range(15))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("parts: {a: {sise_m: 2}}", r"file.yaml: parts.a.sise_m: unknown key. Did you mean size_m\?"),
        ("parts: {a: {zzz: 2}}", "The keys here are size_m, count, shown, label"),
        ("parts:\n  a: {}\n  a: {}", "line 3: the key 'a' appears twice"),
        ("parts:\n  a:\n    size_m: 0,3", "parts.a.size_m: 0,3 has a comma"),
        ("parts: {a: {size_m: 0,3}}", "decimal comma"),
        ("parts: {a: {size_m: 30 cm}}", "size_m: should be a valid number, but is '30 cm'"),
        ("parts: {a: {size_m: inf}}", "finite"),
        ("parts:\n\ta: {}", "line 2.*spaces, not tabs"),
        ("version:\xa01\nparts: {}", "non-breaking"),
        ("parts:{}", "space after each colon"),
        ("version: 2\nnovelty: 1", "version 2, from a newer mmptrack"),
        ("parts: !!python/object/apply:builtins.dict []", "line 1"),
        ("parts: \0", "not YAML text"),
        ("parts: {}".encode("utf-16"), "Save it as UTF-8"),
        ("parts: " + "[" * 5000, "nested deeper"),
        (BOMB, "counting aliases"),
        ("parts: &a [*a]", "counting aliases"),
        ("#" * 300_000, "larger than the limit"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_yaml_is_refused_with_its_cause(read, text, message):
    with pytest.raises(MmptrackError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"parts":\n}', "line 2, column 1: not valid JSON"),
        ('{"parts": {"a": {}, "a": {}}}', "'a' appears twice"),
        ('{"parts": {"a": {"size_m": NaN}}}', "finite"),
        ('{"version": 3, "parts": 5}', "newer mmptrack"),
        ("[" * 100_000, "nested too deeply"),
        ("", "not valid JSON"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_json_is_refused_with_its_cause(read, text, message):
    with pytest.raises(MmptrackError, match=message):
        read(text, "json")
