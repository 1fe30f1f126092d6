import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from mmptrack.cli.app import main


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["MMPTRACK_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["MMPTRACK_COLOR"] = "off"  # a test that wants the detector asks for it


@pytest.fixture(scope="session")
def shared_data():
    path = Path(os.environ.get("MMPTRACK_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not path.is_dir():
        pytest.skip(f"no real recordings at {path}; set MMPTRACK_TEST_DATA")
    return path.resolve()


@pytest.fixture
def real_session(shared_data, tmp_path):
    """Gives a writable copy of the real session of that name."""

    def copy(name):
        folder = shutil.copytree(shared_data / "sessions" / name, tmp_path / name, copy_function=shutil.copyfile)
        for path in [folder, *folder.rglob("*")]:
            path.chmod(0o755)
        return folder

    return copy


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs `mmptrack` in this process and checks its exit status."""

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code or 0, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run
