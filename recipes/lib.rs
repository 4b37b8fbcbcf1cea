//! The recipes that lyx ships, by name. A recipe is the list of rows that a run walks.

pub const DEFAULT: &str = "loom";

pub const SHIPPED: &[(&str, &str)] = &[
    (DEFAULT, include_str!("loom.yaml")),
    ("quick", include_str!("quick.yaml")),
    ("thrifty", include_str!("thrifty.yaml")),
    ("auto", include_str!("auto.yaml")),
    ("investigate", include_str!("investigate.yaml")),
];
