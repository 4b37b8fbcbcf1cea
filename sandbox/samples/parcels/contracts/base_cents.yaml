name: base_cents
signature: "(parcel: Parcel, zone: int, service: Service) -> int"
deps: [Parcel, Service, weight_steps]
invariants:
  - 250 cents times the zone, plus the weight steps
  - a step costs 40, 65 or 110 cents, from economy to express
examples:
  - in: "Parcel((20, 15, 10), 1200), 1, Service.STANDARD"
    out: "445"
tests:
  - tests/test_pricing.py::test_base_price_grows_with_zone_and_weight
impl: parcels/pricing.py::base_cents
