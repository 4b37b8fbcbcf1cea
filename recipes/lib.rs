//! The recipes that lyx ships, compiled into the program. A recipe is a YAML file that lists the rows (stages) of a
//! task's run.
//!
//! This crate has no modules: it embeds the YAML files beside it. The crate `recipe` finds and parses recipes.

/// The name of the recipe that a task runs unless another is chosen.
pub const DEFAULT: &str = "loom";

/// Each shipped recipe, as its name and its YAML text.
pub const SHIPPED: &[(&str, &str)] = &[
    (DEFAULT, include_str!("loom.yaml")),
    ("quick", include_str!("quick.yaml")),
    ("thrifty", include_str!("thrifty.yaml")),
    ("auto", include_str!("auto.yaml")),
    ("investigate", include_str!("investigate.yaml")),
];
