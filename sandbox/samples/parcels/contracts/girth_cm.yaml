name: girth_cm
signature: "(parcel: Parcel) -> int"
deps: [Parcel]
invariants:
  - the way round the two shorter sides
examples:
  - in: "Parcel((10, 90, 25), 1200)"
    out: "70"
tests:
  - tests/test_measures.py::test_girth_leaves_out_the_longest_side
impl: parcels/measures.py::girth_cm
