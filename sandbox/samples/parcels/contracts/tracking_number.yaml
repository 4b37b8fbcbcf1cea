name: tracking_number
signature: "(serial: int, service: Service) -> str"
deps: [Service, check_digit]
invariants:
  - the letter of the service, the serial padded to six digits, and their check digit
examples:
  - in: "42, Service.EXPRESS"
    out: "'X0000428'"
tests:
  - tests/test_labels.py::test_a_serial_is_padded
impl: parcels/labels.py::tracking_number
