from math import ceil

from parcels.measures import billable_grams, is_oversize
from parcels.model import Parcel, Service

STEP_GRAMS = 500
VAT_PERCENT = 20
CENTS_PER_STEP = {Service.ECONOMY: 40, Service.STANDARD: 65, Service.EXPRESS: 110}


def weight_steps(parcel: Parcel) -> int:
    return ceil(billable_grams(parcel) / STEP_GRAMS)


def base_cents(parcel: Parcel, zone: int, service: Service) -> int:
    return 250 * zone + weight_steps(parcel) * CENTS_PER_STEP[service]


def surcharge_cents(parcel: Parcel) -> int:
    return (1500 if is_oversize(parcel) else 0) + (300 if parcel.fragile else 0)


def with_vat(cents: int) -> int:
    return (cents * (100 + VAT_PERCENT) + 50) // 100
