from parcels.model import Address, Parcel

USUAL_GRAMS = 1200


def box(*sides_cm, grams=USUAL_GRAMS, fragile=False):
    return Parcel(sides_cm, grams, fragile)


def abroad(country):
    return Address("Noor Haddad", "75011", country)
