import pytest

from mmptrack.errors import MmptrackError
from mmptrack.session.readers.timestamps import read_timestamps


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "times.txt").write_bytes(text.encode())
        return read_timestamps(tmp_path / "times.txt").tolist()

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "0\n0.05\n1.1\n",
        "\ufeff0\r\n0.05\r\n1.1",
        "Take 2, door\ntime (s)\n\n0\n\n0.05 # late\n1.1\n\n",
        "0;\n0,05;\n;\n1,1;\n",
        '"0"\n"0,05"\n"1,1"\n',
        " 0.0e+00,\n\t5E-2,\n+1.1,\n",
        "# timestamp filename\n0.00 depth/0.00.png\n0.05,checked\n1.10\t1.10.png\n",
    ],
)
def test_times_as_people_save_them_are_understood(read, text):
    assert read(text) == [0, 0.05, 1.1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n0.1\nn/a\n", "line 3: 'n/a' is not a time"),
        ("0,0.0\n1,0.1\n", "line 1.*no other number"),
        ("0 a.png\n1 b.png\n", "line 1"),
        ("0.1 a.png 0.2 b.png\n", "line 1"),
        ("0.1 1E-3\n", "line 1"),
        ("0,0\n1,33\n2,67\n3,100\n4,133\n", "two columns"),
        ("0\n0.2\n0.1\n", "line 3: 0.1 is earlier"),
        ("0\n33.3\n66.7\n", "milliseconds"),
        ("5\n5\n5\n5\n6\n", "same time"),
        ("time (s)\n", "holds no time"),
    ],
)
def test_wrong_times_are_refused_with_the_cause(read, text, message):
    with pytest.raises(MmptrackError, match=message):
        read(text)
