name: weight_steps
signature: "(parcel: Parcel) -> int"
deps: [Parcel, billable_grams]
invariants:
  - one step for each 500 billable grams that are begun
examples:
  - in: "Parcel((20, 15, 10), 1200)"
    out: "3"
tests:
  - tests/test_pricing.py::test_a_begun_step_counts
impl: parcels/pricing.py::weight_steps
