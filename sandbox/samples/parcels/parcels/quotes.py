from parcels import pricing
from parcels.model import Address, Parcel, Quote, Service
from parcels.zones import zone_of

DAYS = {Service.ECONOMY: 4, Service.STANDARD: 2, Service.EXPRESS: 0}


def quote(parcel: Parcel, address: Address, service: Service) -> Quote:
    zone = zone_of(address)
    net = pricing.base_cents(parcel, zone, service) + pricing.surcharge_cents(parcel)
    return Quote(service, pricing.with_vat(net) if address.country == "GB" else net, DAYS[service] + zone)


def cheapest_within(parcel: Parcel, address: Address, days: int) -> Quote | None:
    offers = [quote(parcel, address, service) for service in Service]
    return min((offer for offer in offers if offer.days <= days), key=lambda offer: offer.cents, default=None)
