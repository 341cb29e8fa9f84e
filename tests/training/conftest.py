import pytest

from tests.cohort.scans import write_set


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("set"), 6)
