name: label
signature: "(address: Address, serial: int, service: Service) -> str"
deps: [Address, Service, normal_postcode, tracking_number]
invariants:
  - three lines, with the name in upper case, the country and postcode, and the tracking number
examples:
  - in: "Address('Ada', 'ls1 4ap'), 42, Service.ECONOMY"
    out: "'ADA\\nGB-LS14AP\\nE0000428'"
tests:
  - tests/test_labels.py::test_a_label_has_three_lines
impl: parcels/labels.py::label
