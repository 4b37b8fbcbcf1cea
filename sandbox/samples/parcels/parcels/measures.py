from math import ceil, prod

from parcels.model import Parcel

CM3_PER_KG = 5000
LONGEST_SIDE_CM = 120
LENGTH_AND_GIRTH_CM = 300


def volume_cm3(parcel: Parcel) -> int:
    return prod(parcel.sides_cm)


def volumetric_grams(parcel: Parcel) -> int:
    return ceil(volume_cm3(parcel) * 1000 / CM3_PER_KG)


def billable_grams(parcel: Parcel) -> int:
    """A light, bulky parcel pays for the room that it takes."""
    return max(parcel.grams, volumetric_grams(parcel))


def girth_cm(parcel: Parcel) -> int:
    shortest, middle, _ = sorted(parcel.sides_cm)
    return 2 * (shortest + middle)


def is_oversize(parcel: Parcel) -> bool:
    length = max(parcel.sides_cm)
    return length > LONGEST_SIDE_CM or length + girth_cm(parcel) > LENGTH_AND_GIRTH_CM
