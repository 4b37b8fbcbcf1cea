import pytest
from builders import box

from parcels.measures import billable_grams, girth_cm, is_oversize, volume_cm3, volumetric_grams


def test_volume(books):
    assert volume_cm3(books) == 3000


def test_volumetric_weight_rounds_up(pillow):
    assert volumetric_grams(pillow) == 8000
    assert volumetric_grams(box(3, 3, 3)) == 6


def test_a_dense_parcel_pays_by_weight(books):
    assert billable_grams(books) == 1200


def test_a_bulky_parcel_pays_by_volume(pillow):
    assert billable_grams(pillow) == 8000


def test_girth_leaves_out_the_longest_side():
    assert girth_cm(box(10, 90, 25)) == 70


@pytest.mark.parametrize(("sides", "expected"), [((120, 45, 45), False), ((121, 5, 5), True), ((99, 50, 51), True)])
def test_oversize(sides, expected):
    assert is_oversize(box(*sides)) is expected
