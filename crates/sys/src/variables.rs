//! Changes to the environment variables that a child process inherits.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::process::Command;

use crate::Machine;

/// A set of changes to the environment variables that a child process inherits: some to set, and some to remove.
#[derive(Debug, Clone, Default)]
pub struct EnvChanges(BTreeMap<String, Option<OsString>>);

impl EnvChanges {
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.to_owned(), Some(value.into()));
    }

    pub fn unset(&mut self, name: &str) {
        self.0.insert(name.to_owned(), None);
    }

    /// Returns the value that the variable `name` would have in a child process after these changes.
    pub fn value<'a>(&'a self, machine: &'a Machine, name: &str) -> Option<&'a OsStr> {
        let inherited = machine.variables.get(OsStr::new(name));
        self.0.get(name).map_or(inherited, Option::as_ref).map(OsString::as_os_str)
    }

    /// Keeps only the changes to the variables that `is_kept` accepts by name.
    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.0.retain(|name, _| is_kept(name));
    }

    /// Returns every variable, with its value, that a child process would have after these changes.
    pub fn all(&self, machine: &Machine) -> BTreeMap<String, String> {
        let inherited = machine.variables.keys().filter_map(|name| name.to_str());
        let names = inherited.chain(self.0.keys().map(String::as_str));
        names
            .filter_map(|name| Some((name.to_owned(), self.value(machine, name)?.to_string_lossy().into_owned())))
            .collect()
    }

    pub fn apply_to(&self, command: &mut Command) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}
