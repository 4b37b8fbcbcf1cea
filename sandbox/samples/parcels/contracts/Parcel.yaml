name: Parcel
signature: "frozen dataclass Parcel(sides_cm: tuple[int, int, int], grams: int, fragile: bool = False)"
invariants:
  - the sides may come in any order
  - a side or weight below 1 raises ValueError
examples:
  - in: "Parcel((1, 2, 3), 0)"
    out: "ValueError"
tests:
  - tests/test_model.py::test_a_parcel_is_sturdy_by_default
  - tests/test_model.py::test_a_parcel_has_weight
impl: parcels/model.py::Parcel
