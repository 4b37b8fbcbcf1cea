name: zone_of
signature: "(address: Address) -> int"
deps: [Address, normal_postcode]
invariants:
  - the first row of data/zones.csv that matches the country and the start of the postcode decides
  - a country with no row raises LookupError
examples:
  - in: "Address('Isla', 'ze1 0aa')"
    out: "2"
tests:
  - tests/test_zones.py::test_the_first_matching_row_gives_the_zone
  - tests/test_zones.py::test_an_unserved_country_is_refused
impl: parcels/zones.py::zone_of
