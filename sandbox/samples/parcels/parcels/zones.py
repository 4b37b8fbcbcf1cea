import csv
from pathlib import Path

from parcels.model import Address


def normal_postcode(text: str) -> str:
    return "".join(text.split()).upper()


def zone_of(address: Address) -> int:
    postcode = normal_postcode(address.postcode)
    table = Path(__file__).parent.parent / "data" / "zones.csv"
    for row in csv.DictReader(table.read_text().splitlines()):
        if row["country"] == address.country and postcode.startswith(row["prefix"]):
            return int(row["zone"])
    raise LookupError(f"no delivery to {address.country}")
