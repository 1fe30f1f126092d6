"""Fixtures that the tests of export and of evaluation share."""

import shutil

import pytest
from export import rig
from export.readers import shared_readers


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """Never to be changed."""
    return rig.make_session(tmp_path_factory.mktemp("rig") / "monday")


@pytest.fixture
def session(original, tmp_path):
    return shutil.copytree(original, tmp_path / "data" / "monday")


@pytest.fixture
def readers():
    return shared_readers()
