//! The settings that decide how contracts are verified.

use evidence::PathPatterns;

use crate::CustomTestRunner;

/// The user's settings for verifying contracts, from the `contracts` and `runners` config modules.
#[derive(Debug, Clone, Default)]
pub struct VerifierSettings {
    /// Whether to refuse a contract that is inferred or depends on an inferred one.
    pub strict: bool,
    /// The Python interpreter, as a name or a path. With `None`, lyx looks for one.
    pub python: Option<String>,
    /// Python packages that load none of the project's code by its name.
    pub trusted: Vec<String>,
    /// Files that no test reads.
    pub unread: PathPatterns,
    /// Further environment variables that are part of each pass key. A final `*` stands for any ending.
    pub variables: Vec<String>,
    /// The test runners that the user has configured.
    pub runners: Vec<CustomTestRunner>,
}
