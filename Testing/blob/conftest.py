import pytest

from lesionlrt.phantoms.lung import lung_phantom


@pytest.fixture(scope="session")
def lung():
    return lung_phantom()
