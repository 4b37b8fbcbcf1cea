name: check_digit
signature: "(digits: str) -> int"
invariants:
  - the sum of six digits, weighted 3, 1, 7, 3, 1, 7, modulo 10
examples:
  - in: "'123456'"
    out: "5"
tests:
  - tests/test_labels.py::test_the_check_digit_sees_swapped_digits
impl: parcels/labels.py::check_digit
