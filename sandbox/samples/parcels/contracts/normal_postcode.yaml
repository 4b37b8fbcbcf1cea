name: normal_postcode
signature: "(text: str) -> str"
invariants:
  - upper case, with no white space
examples:
  - in: "'ls1 4ap'"
    out: "'LS14AP'"
tests:
  - tests/test_zones.py::test_postcodes_lose_case_and_spaces
impl: parcels/zones.py::normal_postcode
