//! What a caller says about a program that it wants confined.

use std::path::{Path, PathBuf};

use git::Git;
use sys::EnvChanges;

use crate::ProgramKind;

/// A description of a program that is about to be confined: what kind it is, where it works, and which paths it needs.
pub struct ConfinementRequest<'a> {
    pub program_kind: ProgramKind,
    /// The checkout that the program works on.
    pub checkout: &'a Git,
    /// The folder in which the program starts.
    pub workdir: &'a Path,
    /// The program's command line, from which lyx infers the caches and files that it needs.
    pub command: &'a str,
    /// The changes to lyx's own variables that point the program at its checkout.
    pub variables: &'a EnvChanges,
    /// The paths outside its checkout that the program must read.
    pub read: &'a [PathBuf],
    /// The paths outside its checkout that the program must write.
    pub write: &'a [PathBuf],
    /// The folder that a strictly confined check gets for its home.
    pub home: &'a Path,
}
