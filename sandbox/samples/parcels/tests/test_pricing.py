from builders import box

from parcels.model import Service
from parcels.pricing import base_cents, surcharge_cents, weight_steps, with_vat


def test_a_begun_step_counts(books):
    assert weight_steps(books) == 3
    assert weight_steps(box(1, 1, 1, grams=501)) == 2


def test_base_price_grows_with_zone_and_weight(books, pillow):
    assert base_cents(books, 1, Service.STANDARD) == 445
    assert base_cents(pillow, 3, Service.ECONOMY) == 1390


def test_surcharges_add_up(books):
    assert surcharge_cents(books) == 0
    assert surcharge_cents(box(150, 10, 10, fragile=True)) == 1800


def test_vat_rounds_to_the_nearest_cent():
    assert [with_vat(cents) for cents in (1000, 12, 13)] == [1200, 14, 16]
