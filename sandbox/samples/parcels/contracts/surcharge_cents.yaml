name: surcharge_cents
signature: "(parcel: Parcel) -> int"
deps: [Parcel, is_oversize]
invariants:
  - oversize costs 1,500 cents and fragile 300
  - the two add up
examples:
  - in: "Parcel((150, 10, 10), 1200, fragile=True)"
    out: "1800"
tests:
  - tests/test_pricing.py::test_surcharges_add_up
impl: parcels/pricing.py::surcharge_cents
