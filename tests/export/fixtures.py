"""Fixtures that the tests of export and of evaluation share."""

import shutil

import pytest
from export import rig
from export.readers import shared_readers
from results import mark_checked


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """Never to be changed."""
    return rig.make_session(tmp_path_factory.mktemp("rig") / "monday")


@pytest.fixture
def session(original, tmp_path):
    return shutil.copytree(original, tmp_path / "data" / "monday")


@pytest.fixture
def week(session):
    """Three sessions. The first and the last are in one environment. Colour checked them, which spares the masks."""
    mark_checked(session)
    for day in ("tuesday", "wednesday"):
        shutil.copytree(session, session.with_name(day))
    for day, environment in (("monday", "shop"), ("tuesday", "cafe"), ("wednesday", "shop")):
        with (session.with_name(day) / "session.yaml").open("a") as file:
            file.write(f"environment: {environment}\n")
    return session.parent


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def readers():
    return shared_readers()
