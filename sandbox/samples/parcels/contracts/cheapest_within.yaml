name: cheapest_within
signature: "(parcel: Parcel, address: Address, days: int) -> Quote | None"
deps: [Address, Parcel, Quote, Service, quote]
invariants:
  - the cheapest quote that takes at most that many days
  - None if no service is fast enough
examples:
  - in: "Parcel((20, 15, 10), 1200), Address('Ada', 'ls1 4ap'), 0"
    out: "None"
tests:
  - tests/test_quotes.py::test_the_deadline_chooses_the_service
impl: parcels/quotes.py::cheapest_within
