name: quote
signature: "(parcel: Parcel, address: Address, service: Service) -> Quote"
deps: [Address, Parcel, Quote, Service, base_cents, surcharge_cents, with_vat, zone_of]
invariants:
  - the base price plus surcharges, with VAT only within GB
  - the days are the zone plus 4, 2 or 0, from economy to express
examples:
  - in: "Parcel((20, 15, 10), 1200), Address('Ada', 'ls1 4ap'), Service.STANDARD"
    out: "Quote(Service.STANDARD, 534, 3)"
tests:
  - tests/test_quotes.py::TestQuote
impl: parcels/quotes.py::quote
