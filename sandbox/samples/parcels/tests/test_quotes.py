from builders import abroad

from parcels.model import Quote, Service
from parcels.quotes import cheapest_within, quote


class TestQuote:
    def test_at_home_it_includes_vat(self, books, leeds):
        assert quote(books, leeds, Service.STANDARD) == Quote(Service.STANDARD, 534, 3)

    def test_abroad_it_does_not(self, books):
        assert quote(books, abroad("FR"), Service.EXPRESS) == Quote(Service.EXPRESS, 1330, 4)


def test_the_deadline_chooses_the_service(books, leeds):
    assert cheapest_within(books, leeds, 5).service is Service.ECONOMY
    assert cheapest_within(books, leeds, 4).service is Service.STANDARD
    assert cheapest_within(books, leeds, 0) is None
