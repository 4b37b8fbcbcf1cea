name: is_oversize
signature: "(parcel: Parcel) -> bool"
deps: [Parcel, girth_cm]
invariants:
  - true if the longest side is over 120 cm
  - true if that side and the girth together are over 300 cm
examples:
  - in: "Parcel((120, 45, 45), 1200)"
    out: "False"
  - in: "Parcel((121, 5, 5), 1200)"
    out: "True"
tests:
  - tests/test_measures.py::test_oversize
impl: parcels/measures.py::is_oversize
