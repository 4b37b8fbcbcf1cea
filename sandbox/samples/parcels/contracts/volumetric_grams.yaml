name: volumetric_grams
signature: "(parcel: Parcel) -> int"
deps: [Parcel, volume_cm3]
invariants:
  - 5,000 cubic centimetres count as one kilogram
  - rounds up to a whole gram
examples:
  - in: "Parcel((3, 3, 3), 1200)"
    out: "6"
tests:
  - tests/test_measures.py::test_volumetric_weight_rounds_up
impl: parcels/measures.py::volumetric_grams
