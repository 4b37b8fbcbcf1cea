import pytest
from builders import box

from parcels.model import Address


@pytest.fixture
def books():
    return box(20, 15, 10)


@pytest.fixture
def pillow():
    return box(50, 40, 20, grams=700)


@pytest.fixture
def postcode():
    return "ls1 4ap"


@pytest.fixture
def leeds(postcode):
    return Address("Ada Okafor", postcode)
