//! A profile: all that one review and fix round needs to know. `specs/profile.md` has the format.

use std::path::{Path, PathBuf};

use formats::yaml::{Document, Value};
use shuttle::ModelChoice;
use sys::{ErrorCode, Result, fs};

const VERSION: u32 = 1;
const KEYS: [&str; 11] =
    ["version", "intent", "target", "answer_key", "rubric", "fix", "verify", "judge", "mender", "review", "report"];

/// Its paths are absolute.
pub struct Profile {
    pub(super) intent: String,
    pub(super) target: Vec<PathBuf>,
    pub(super) answer_key: Vec<PathBuf>,
    pub(super) rubric: Option<String>,
    pub(super) fixes: bool,
    pub(super) verify: Option<String>,
    pub(super) judge: Option<String>,
    pub(super) mender: Option<String>,
    pub(super) review: Option<PathBuf>,
    pub(super) report: Option<PathBuf>,
}

impl Profile {
    /// What is read starts at `target_folder`, and what is written at the profile's own folder.
    pub fn read(path: &Path, target_folder: &Path) -> Result<Self> {
        let broken = |faults: formats::FileFaults| faults.into_error(ErrorCode::BadInput).hint("edit the profile");
        let document = Document::parse(&path.to_string_lossy(), &fs::read_text(path)?).map_err(broken)?;
        let fields = document.root().fields(&KEYS);
        fields.check_version(VERSION).map_err(|found| sys::stored::newer_format(path, found, VERSION))?;

        let existing = |value: &Value<'_>| {
            let path: PathBuf = target_folder.join(value.text()?.trim()).components().collect();
            if path.exists() { Some(path) } else { value.reject(format!("there is no {}", path.display())) }
        };
        let [target, answer_key] =
            ["target", "answer_key"].map(|key| fields.list(key).iter().filter_map(existing).collect());
        let [judge, mender] =
            ["judge", "mender"].map(|key| fields.get(key).filter(|it| it.parsed::<ModelChoice>().is_some())?.joined());
        let [review, report] = ["review", "report"].map(|key| Some(path.parent()?.join(fields.text(key)?)));
        let intent = fields.require("intent", "What the work is meant to do").and_then(Value::text);
        let rubric = fields.text("rubric");
        let verify = fields.text("verify");
        let fixes = fields.get("fix").and_then(Value::flag).unwrap_or(true);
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
        document.faults().into_result(profile).map_err(broken)
    }
}
