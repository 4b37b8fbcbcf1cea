//! Reads a profile: the YAML file that describes one round of review and fix. `specs/profile.md` has the format.

use std::path::{Path, PathBuf};

use formats::yaml::{YamlDocument, YamlValue};
use shuttle::ModelChoice;
use sys::{ErrorCode, Result, fs};

const VERSION: u32 = 1;
const KEYS: [&str; 11] =
    ["version", "intent", "target", "answer_key", "rubric", "fix", "verify", "judge", "mender", "review", "report"];

/// The description of one round of review and fix for `lyx burler run`, read from a YAML file: what to review, by which
/// rubric, and with which models. Its paths are absolute.
pub struct ReviewProfile {
    /// What the work under review is meant to do.
    pub(super) intent: String,
    /// The files or folders to review.
    pub(super) target: Vec<PathBuf>,
    /// The files or folders that say what is right.
    pub(super) answer_key: Vec<PathBuf>,
    /// What the judge is to look for, as plain text. `None` for the default rubric for code.
    pub(super) rubric: Option<String>,
    /// Whether a mender is to fix what a blocking review finds.
    pub(super) fixes: bool,
    /// A command that must pass after the round.
    pub(super) verify: Option<String>,
    /// The model that reviews.
    pub(super) judge: Option<String>,
    /// The model that fixes.
    pub(super) mender: Option<String>,
    /// Where to write the judge's verdict.
    pub(super) review: Option<PathBuf>,
    /// Where to write the mender's report.
    pub(super) report: Option<PathBuf>,
}

impl ReviewProfile {
    /// Reads the profile at `path`. The paths of its inputs are relative to `target_folder`, and those of its outputs
    /// to the profile's own folder.
    pub fn read(path: &Path, target_folder: &Path) -> Result<Self> {
        let to_error = |faults: formats::FileFaults| faults.into_error(ErrorCode::BadInput).hint("edit the profile");
        let document = YamlDocument::parse(&path.to_string_lossy(), &fs::read_text(path)?).map_err(to_error)?;
        let fields = document.root().fields(&KEYS);
        fields.check_version(VERSION).map_err(|found| sys::stored::newer_format(path, found, VERSION))?;

        let existing = |value: &YamlValue<'_>| {
            let path: PathBuf = target_folder.join(value.text()?.trim()).components().collect();
            if path.exists() { Some(path) } else { value.reject(format!("there is no {}", path.display())) }
        };
        let [target, answer_key] =
            ["target", "answer_key"].map(|key| fields.list(key).iter().filter_map(existing).collect());
        let [judge, mender] =
            ["judge", "mender"].map(|key| fields.get(key).filter(|it| it.parsed::<ModelChoice>().is_some())?.joined());
        let [review, report] = ["review", "report"].map(|key| Some(path.parent()?.join(fields.text(key)?)));
        let intent = fields.require("intent", "What the work is meant to do").and_then(YamlValue::text);
        let rubric = fields.text("rubric");
        let verify = fields.text("verify");
        let fixes = fields.get("fix").and_then(YamlValue::flag).unwrap_or(true);
        fields.require("target", "[src/export.py]");
        let profile = intent.map(|intent| Self {
            intent: intent.to_owned(),
            target,
            answer_key,
            rubric,
            fixes,
            verify,
            judge,
            mender,
            review,
            report,
        });
        document.faults().into_result(profile).map_err(to_error)
    }
}
