//! The record of one run of a command.

use confine::{Level, Network, Openings};
use serde::{Deserialize, Serialize};

use crate::excerpt::excerpt;
use crate::{TestsRun, output};

/// How much of a check's output an agent is told.
const TOLD_BYTES: usize = 6 << 10;

/// One run of a command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ran {
    /// `None` if it was ended at its deadline.
    pub exit_code: Option<i32>,
    pub seconds: f64,
    pub confinement: Level,
    /// What was open to a confined command, and its limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub openings: Option<Openings>,
    /// A hash of what it ran with. A pass counts again only with the same.
    #[serde(default)]
    pub toolchain: String,
    /// Set if it passed only when it was run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaky: Option<Flake>,
    #[serde(default)]
    pub tests_run: TestsRun,
    /// How many tests its output says have passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests_passed: Option<u64>,
    /// The end of its output; of a long one that failed, the failures too.
    pub output: String,
}

/// The failure before a rerun.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Flake {
    /// Those that its output names as failed.
    pub tests: Vec<String>,
    pub output: String,
}

impl Ran {
    pub fn passed(&self) -> bool {
        self.exit_code == Some(0)
    }

    /// Whether it has failed for too little coverage, and not for a test.
    pub fn lacks_only_coverage(&self) -> bool {
        !self.passed() && output::lacks_only_coverage(&self.output)
    }

    /// The program that it has failed for want of, if `command` names that itself and not by a path.
    pub fn missing_runner(&self, command: &str) -> Option<&str> {
        let mut words = command.split(|letter: char| letter.is_whitespace() || ";&|()".contains(letter));
        let program = output::missing_program(&self.output).filter(|_| !self.passed())?;
        (!program.contains(['/', '.']) && words.any(|word| word == program)).then_some(program)
    }

    /// The failure of `command`, as an agent or a person is told of it.
    pub fn describe(&self, command: &str) -> String {
        let how = match self.exit_code {
            Some(code) => format!("failed with exit code {code}"),
            None => format!("was ended after {:.0} seconds, at its time limit", self.seconds),
        };
        let is_offline = self.openings.as_ref().is_some_and(|it| it.network.is_some_and(|it| it != Network::All));
        let confined = match self.confinement {
            Level::None => "",
            _ if is_offline => " (it ran confined: away from the network, writing only in the checkout and $TMPDIR)",
            _ if output::shows_a_refusal(&self.output) => {
                " (it ran confined: writing only in the checkout and $TMPDIR)"
            }
            _ => "",
        };
        match self.output.as_str() {
            "" => format!("`{command}` {how}{confined}, and printed nothing"),
            output => format!("`{command}` {how}{confined}. It printed:\n{}", excerpt(output, TOLD_BYTES)),
        }
    }
}

impl Flake {
    pub fn describe(&self, command: &str) -> String {
        let which = match self.tests.as_slice() {
            [] => "a test is flaky".to_owned(),
            tests => format!("flaky: {}", sys::text::some_of(tests)),
        };
        format!("`{command}` failed, and passed when it was run again; {which}")
    }
}
