from .model import Address, Service
from .zones import normal_postcode

WEIGHTS = (3, 1, 7, 3, 1, 7)


def check_digit(digits: str) -> int:
    return sum(int(digit) * weight for digit, weight in zip(digits, WEIGHTS, strict=True)) % 10


def tracking_number(serial: int, service: Service) -> str:
    digits = str(serial).zfill(len(WEIGHTS))
    return f"{service.value}{digits}{check_digit(digits)}"


def label(address: Address, serial: int, service: Service) -> str:
    place = f"{address.country}-{normal_postcode(address.postcode)}"
    return "\n".join([address.name.upper(), place, tracking_number(serial, service)])
