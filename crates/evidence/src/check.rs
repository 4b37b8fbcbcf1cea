use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::{Code, Error, Interrupt, Machine, Result, Waited, fs};

/// How much of a check's output is kept for prompts and the record.
const TAIL_BYTES: u64 = 12 << 10;

/// The `confinement` setting, and in evidence, what was applied.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Confinement {
    #[default]
    None,
    Auto,
    Required,
}

impl Confinement {
    /// Refuses a setting that cannot be honoured.
    pub fn check_available(self) -> Result<()> {
        if self != Self::Required {
            return Ok(());
        }
        Err(Error::new(Code::BadConfig, "confinement is set to `required`, and this lyx cannot confine checks")
            .hint("to run them unconfined: lyx config evidence --set confinement=none"))
    }
}

/// Runs the operator's and the cards' commands.
pub struct Checker {
    pub machine: Machine,
    pub timeout: Duration,
    /// Holds the whole output of the latest check.
    pub log: PathBuf,
}

/// One run of a command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ran {
    /// `None` if it was ended at its deadline.
    pub exit_code: Option<i32>,
    pub seconds: f64,
    pub confinement: Confinement,
    /// The end of its output.
    pub output: String,
}

impl Checker {
    /// `None` means that the user stopped it, which says nothing about the code.
    pub fn run(&self, command: &str, folder: &Path, interrupt: &Interrupt) -> Result<Option<Ran>> {
        let start = Instant::now();
        let exit_code = match sys::guard::run(&self.machine, command, folder, &self.log, self.timeout, interrupt)? {
            Waited::Finished(code) => Some(code),
            Waited::TimedOut => None,
            Waited::Stopped => return Ok(None),
        };
        let (seconds, output) = (start.elapsed().as_millis() as f64 / 1000.0, fs::read_tail(&self.log, TAIL_BYTES)?);
        Ok(Some(Ran { exit_code, seconds, confinement: Confinement::None, output }))
    }

    /// When the latest check ended, even if its driver did not live to see it.
    pub fn last_ended(&self) -> Timestamp {
        sys::guard::ended(&self.log).unwrap_or(Timestamp::UNIX_EPOCH)
    }
}

impl Ran {
    pub fn passed(&self) -> bool {
        self.exit_code == Some(0)
    }

    /// The failure of `command`, as an agent or a person is told of it.
    pub fn describe(&self, command: &str) -> String {
        let how = match self.exit_code {
            Some(code) => format!("failed with exit code {code}"),
            None => format!("was ended after {:.0} seconds, at its time limit", self.seconds),
        };
        match self.output.as_str() {
            "" => format!("`{command}` {how}, and printed nothing"),
            output => format!("`{command}` {how}. Its output ends:\n{output}"),
        }
    }
}
