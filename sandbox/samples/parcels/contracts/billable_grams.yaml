name: billable_grams
signature: "(parcel: Parcel) -> int"
deps: [Parcel, volumetric_grams]
invariants:
  - the greater of the real and the volumetric weight
examples:
  - in: "Parcel((20, 15, 10), 1200)"
    out: "1200"
  - in: "Parcel((50, 40, 20), 700)"
    out: "8000"
tests:
  - tests/test_measures.py::test_a_dense_parcel_pays_by_weight
  - tests/test_measures.py::test_a_bulky_parcel_pays_by_volume
impl: parcels/measures.py::billable_grams
