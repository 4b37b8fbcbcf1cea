from dataclasses import dataclass
from enum import Enum


class Service(Enum):
    ECONOMY = "E"
    STANDARD = "S"
    EXPRESS = "X"


@dataclass(frozen=True)
class Parcel:
    sides_cm: tuple[int, int, int]
    grams: int
    fragile: bool = False

    def __post_init__(self):
        if min(*self.sides_cm, self.grams) <= 0:
            raise ValueError("sides and weight must be positive")


@dataclass(frozen=True)
class Address:
    name: str
    postcode: str
    country: str = "GB"


@dataclass(frozen=True)
class Quote:
    service: Service
    cents: int
    days: int
