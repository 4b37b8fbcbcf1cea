//! A runner of the operator's own, which writes JUnit's XML.

use evidence::Patterns;
use lazy_regex::regex;
use sys::{Result, fs};

use super::{Order, Place, Report, junit};
use crate::yard::{all_quoted, quoted, report_in};

pub(super) const REMEDY: &str = "to add one: lyx config edit runners";

#[derive(Debug, Clone)]
pub struct Custom {
    pub name: String,
    /// The test files that it runs.
    pub files: Patterns,
    /// With `{report}`, and any of `{files}`, `{names}` and `{tests}`.
    pub command: String,
    /// Prints the versions that its tests run with.
    pub toolchain: String,
}

impl Custom {
    pub(super) fn run(&self, order: &Order<'_>) -> Result<Report> {
        let room = order.yard.room()?;
        let tests = order.tests.iter();
        let command =
            regex!(r"\{(report|files|names|tests)\}").replace_all(&self.command, |found: &lazy_regex::Captures<'_>| {
                match &found[1] {
                    "report" => quoted(room.join("report.xml")),
                    "files" => all_quoted(tests.clone().map(|test| format!("./{}", test.path))),
                    "names" => all_quoted(order.names().unwrap_or_default()),
                    _ => all_quoted(tests.clone().map(|test| format!("./{test}"))),
                }
            });
        let ran = order.run(&command)?;
        // Some runners take it for a folder, with a report for each class.
        let cases = fs::files_below(&room)
            .flat_map(|file| junit::cases_in(&report_in(&file), &order.folder(), |_| Place::Unknown));
        Ok(Report::of(ran, cases.collect()))
    }
}
