name: volume_cm3
signature: "(parcel: Parcel) -> int"
deps: [Parcel]
invariants:
  - the product of the three sides
examples:
  - in: "Parcel((20, 15, 10), 1200)"
    out: "3000"
tests:
  - tests/test_measures.py::test_volume
impl: parcels/measures.py::volume_cm3
