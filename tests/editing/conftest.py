import pytest
from editing import handmade


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    return handmade.record(tmp_path_factory.mktemp("recordings"))


@pytest.fixture
def bare(recordings, tmp_path):
    """The hand-made session, before any annotations."""
    return handmade.describe(tmp_path / "monday", recordings)


@pytest.fixture
def faulty(bare):
    return handmade.annotate(bare, handmade.FAULTY, truth=handmade.TRUTH)
