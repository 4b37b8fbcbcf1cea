name: Quote
signature: "frozen dataclass Quote(service: Service, cents: int, days: int)"
deps: [Service]
invariants:
  - quotes with equal fields are equal, and hash alike
examples:
  - in: "Quote(Service.EXPRESS, 900, 1).cents"
    out: "900"
tests:
  - tests/test_model.py::test_quotes_are_values
impl: parcels/model.py::Quote
