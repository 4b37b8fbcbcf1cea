import pytest

from parcels.model import Address, Parcel, Quote, Service


def test_services_have_one_letter_each():
    assert [service.value for service in Service] == ["E", "S", "X"]


def test_a_parcel_is_sturdy_by_default():
    assert Parcel((1, 2, 3), 1).fragile is False


def test_a_parcel_has_weight():
    with pytest.raises(ValueError, match="positive"):
        Parcel((1, 2, 3), 0)


def test_an_address_is_domestic_by_default():
    assert Address("Ada", "LS1").country == "GB"


def test_quotes_are_values():
    assert len({Quote(Service.EXPRESS, 900, 1), Quote(Service.EXPRESS, 900, 1)}) == 1
