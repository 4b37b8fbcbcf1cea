name: Address
signature: "frozen dataclass Address(name: str, postcode: str, country: str = 'GB')"
invariants:
  - the country is an ISO 3166 code of two letters
  - the postcode is kept as it was typed
examples:
  - in: "Address('Ada', 'ls1 4ap').country"
    out: "'GB'"
tests:
  - tests/test_model.py::test_an_address_is_domestic_by_default
impl: parcels/model.py::Address
