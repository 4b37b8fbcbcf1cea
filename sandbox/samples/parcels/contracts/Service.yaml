name: Service
signature: "enum Service: ECONOMY = 'E', STANDARD = 'S', EXPRESS = 'X'"
invariants:
  - each value is one letter, which starts a tracking number
examples:
  - in: "Service('X')"
    out: "Service.EXPRESS"
tests:
  - tests/test_model.py::test_services_have_one_letter_each
impl: parcels/model.py::Service
