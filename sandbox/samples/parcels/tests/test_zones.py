import pytest
from builders import abroad

from parcels.model import Address
from parcels.zones import normal_postcode, zone_of


def test_postcodes_lose_case_and_spaces(postcode):
    assert normal_postcode(postcode) == "LS14AP"


def test_the_first_matching_row_gives_the_zone(leeds):
    assert [zone_of(it) for it in (leeds, Address("Isla", "ze1 0aa"), abroad("IE"))] == [1, 2, 3]


def test_an_unserved_country_is_refused():
    with pytest.raises(LookupError, match="no delivery to NZ"):
        zone_of(abroad("NZ"))
