//! `audit.json`: what the last audit has found.

use std::path::{Path, PathBuf};

use formats::TestWaiver;
use gateway::{Gateway, RecordWriter, WorkState};
use git::{ReadStore, TreeId};
use serde::{Deserialize, Serialize};
use sys::Result;
use sys::stored::Stored;
use sys::text::list_first_few;
use task::Revision;

const PATH: &str = "audit.json";

/// What is known of a pass beyond its exit code.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Audit {
    #[serde(flatten)]
    pub(crate) subject: Subject,
    pub probe: Probe,
    /// The changed source files that lyx could not break.
    pub unprobed: Vec<PathBuf>,
    /// Set if the tests, as the base has them, do not pass on the new code.
    pub base_tests: Option<BaseTestsFailure>,
    /// What the judges of this change have waived.
    pub waivers: Vec<TestWaiver>,
}

impl Stored for Audit {
    const VERSION: u32 = 1;
}

/// What an audit is about. It lapses when any of this changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub revision: Revision,
    pub tree: TreeId,
    pub command: String,
    /// The `probe` setting.
    pub is_probed: bool,
    /// How often the budgets had been renewed. After `loom retry`, a command that could not fail is tried again.
    pub epoch: u32,
}

/// What became of the verify command when source files were broken on purpose.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Probe {
    /// The change has no source file that lyx can break, or the `probe` setting is off.
    NotRun,
    /// It failed with the changed files broken.
    Failed,
    /// It passed with these changed files broken, and failed with all sources broken.
    NotLoaded { files: Vec<PathBuf> },
    /// It failed before it ran the broken code, as a strict linter would, so the probe shows nothing.
    Inconclusive,
    /// It cannot fail, or it ran no test. If an implementer cannot mend that, only an approval lets the change land.
    Void { cause: String, is_mendable: bool },
}

/// The failure of the base's tests on the new code.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BaseTestsFailure {
    /// The files that need a waiver: the test and runner files that the change has edited or deleted. If there are none,
    /// the test files that it adds to; or all its files, if tests have vanished.
    pub files: Vec<PathBuf>,
    /// As a judge is told of it.
    pub failure: String,
}

impl Subject {
    /// `None` for a task that has no verify command.
    pub fn of(gateway: &Gateway) -> Result<Option<Self>> {
        let Some(command) = gateway.terms().verify.clone() else { return Ok(None) };
        let git = gateway.git();
        Ok(Some(Self {
            revision: gateway.work().revision().clone(),
            tree: git.tree_of(&git.head()?)?,
            command,
            is_probed: gateway.terms().is_probed,
            epoch: gateway.journal().epoch(),
        }))
    }

    pub fn is_of_the_same_change(&self, other: &Self) -> bool {
        self.revision == other.revision && self.command == other.command && self.is_probed == other.is_probed
    }
}

impl Audit {
    /// One that has found nothing yet.
    pub(crate) fn of(subject: Subject) -> Self {
        Self { subject, probe: Probe::NotRun, unprobed: Vec::new(), base_tests: None, waivers: Vec::new() }
    }

    pub(crate) fn load(weft: &impl ReadStore) -> Result<Option<Self>> {
        weft.load(PATH)
    }

    pub(crate) fn save(&self, gateway: &mut Gateway) -> Result<()> {
        gateway.save(PATH, self)
    }

    /// The audit of the change as it stands, under the verify command `verify`, if one has been made.
    pub fn current(weft: &impl ReadStore, work: &WorkState, verify: Option<&str>) -> Result<Option<Self>> {
        let is_current =
            |audit: &Self| audit.subject.revision == *work.revision() && verify == Some(&audit.subject.command);
        Ok(Self::load(weft)?.filter(is_current))
    }

    /// As [`Audit::current`], in a run.
    pub fn in_run(gateway: &Gateway) -> Result<Option<Self>> {
        Self::current(gateway.weft(), gateway.work(), gateway.terms().verify.as_deref())
    }

    pub(crate) fn is_void(&self) -> bool {
        matches!(self.probe, Probe::Void { .. })
    }

    /// What an agent must mend before the pass counts.
    pub fn failure(&self) -> Option<String> {
        let Probe::Void { cause, is_mendable: true } = &self.probe else { return None };
        Some(format!(
            "That is no pass: {cause}.\nThe command must run tests that fail when the code is wrong. Undo whatever keeps \
             it from failing, or if the project has no tests yet, add some for this change."
        ))
    }

    /// Why a judge must see the change whatever its risk, if one must.
    pub fn doubt(&self) -> Option<String> {
        match (&self.base_tests, &self.probe) {
            (Some(failed), _) => Some(format!("the base's tests fail on it, and it changes {}", names(&failed.files))),
            (_, Probe::NotLoaded { files }) => Some(format!("no test loads {}", names(files))),
            (_, Probe::Inconclusive) => Some("lyx could not show that its tests can fail".to_owned()),
            _ => None,
        }
    }

    /// What the probe has left unshown, in sentences for the judge and the summary.
    pub fn remarks(&self) -> Vec<String> {
        let of_the_probe = match &self.probe {
            Probe::NotRun | Probe::Failed => None,
            Probe::NotLoaded { files } => {
                Some(format!("no test loads {}: the verify command passes with that broken on purpose", names(files)))
            }
            Probe::Inconclusive => Some("the verify command refuses broken code before it runs any test".to_owned()),
            Probe::Void { cause, .. } => Some(cause.clone()),
        };
        let unprobed = self.unprobed.iter().map(|file| format!("{} is not probed", file.display()));
        of_the_probe.into_iter().chain(unprobed).collect()
    }

    /// The files that need a waiver and have none.
    pub fn unwaived(&self) -> Vec<&Path> {
        let files = self.base_tests.iter().flat_map(|failed| &failed.files).map(PathBuf::as_path);
        files.filter(|file| !self.waivers.iter().any(|waiver| waiver.covers(file))).collect()
    }

    /// Records those of a judge's `waivers` that some file needs.
    pub fn waive(&mut self, waivers: &[TestWaiver], gateway: &mut Gateway) -> Result<()> {
        for waiver in waivers {
            if self.unwaived().iter().any(|file| waiver.covers(file)) {
                self.waivers.push(waiver.clone());
            }
        }
        self.save(gateway)
    }
}

fn names(files: &[PathBuf]) -> String {
    list_first_few(files.iter().map(|file| file.to_string_lossy()))
}
