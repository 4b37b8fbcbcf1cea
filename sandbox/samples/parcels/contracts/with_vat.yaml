name: with_vat
signature: "(cents: int) -> int"
invariants:
  - adds 20 percent, rounded to the nearest cent
  - uses no floats
examples:
  - in: "13"
    out: "16"
tests:
  - tests/test_pricing.py::test_vat_rounds_to_the_nearest_cent
impl: parcels/pricing.py::with_vat
