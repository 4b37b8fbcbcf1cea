//! The files that a test could read: all that are in the checkout, whether git ignores them or not.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use evidence::Patterns;
use lazy_regex::regex;
use serde::{Deserialize, Serialize};
use sys::{Code, Error, IoContext, Result, fs};
use walkdir::WalkDir;

const FILE_LIMIT: usize = 500_000;
/// A larger file counts by its stamp, and is not read.
const READ_LIMIT: u64 = 16 << 20;
/// Folders with one of these in them are caches, or environments that the toolchain stands for.
const MARKS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];
/// What says which packages `node_modules` holds.
const INSTALLED: [&str; 6] = [
    ".package-lock.json",
    ".pnpm/lock.yaml",
    ".yarn-integrity",
    ".yarn-state.yml",
    "vitest/package.json",
    "jest/package.json",
];

/// Changes whenever a file does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    size: u64,
    inode: u64,
    /// In nanoseconds.
    modified: i64,
    changed: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Entry {
    pub path: PathBuf,
    pub stamp: Stamp,
    is_program: bool,
}

/// By their paths from the top. An empty folder is among them, with a slash at its end.
#[derive(Debug, Clone, Default)]
pub(crate) struct Survey(pub BTreeMap<String, Entry>);

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::from)
    }

    pub fn size(self) -> u64 {
        self.size
    }

    pub fn modified_seconds(self) -> i64 {
        self.modified.div_euclid(1_000_000_000)
    }

    pub fn has_changed_since(self, other: Self) -> bool {
        self.changed >= other.modified
    }

    /// Whether it came here later than its time says, as after `mv` or `cp -p`.
    fn is_backdated(self) -> bool {
        self.changed.saturating_sub(self.modified) > 50_000_000
    }
}

impl From<&Metadata> for Stamp {
    fn from(found: &Metadata) -> Self {
        let nanos = |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        let modified = nanos(found.mtime(), found.mtime_nsec());
        let changed = nanos(found.ctime(), found.ctime_nsec());
        Self { size: found.len(), inode: found.ino(), modified, changed }
    }
}

impl Entry {
    /// `None` if it is too large, or cannot be read.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        (self.stamp.size <= READ_LIMIT).then(|| fs::read(&self.path).ok()?)?
    }

    pub fn text(&self) -> Option<String> {
        String::from_utf8(self.bytes()?).ok()
    }

    /// Of its bytes and its mode.
    pub fn hash(&self) -> String {
        format!("{} {}", self.is_program, self.bytes().map_or_else(|| format!("{:?}", self.stamp), sys::text::sha256))
    }
}

impl Survey {
    pub fn of(top: &Path, unread: &Patterns) -> Result<Self> {
        let mut survey = Self::default();
        let is_unread = unread.matcher();
        let mut walk = WalkDir::new(top).follow_links(true).min_depth(1).into_iter();
        while let Some(found) = walk.next() {
            // No test can read a link that leads nowhere, or a folder that is closed.
            let Ok(found) = found else { continue };
            let path = found.path();
            let is_folder = found.file_type().is_dir();
            let relative = path.strip_prefix(top).unwrap_or(path);
            let is_left_out =
                is_litter(path, is_folder) || is_unread(relative) || (is_folder && is_unread(&relative.join("_")));
            if is_left_out && is_folder {
                walk.skip_current_dir();
            }
            if path.ends_with("node_modules") {
                INSTALLED.iter().for_each(|name| survey.add(&relative.join(name), &path.join(name)));
            } else if !is_left_out {
                survey.add(relative, path);
            }
            if survey.0.len() > FILE_LIMIT {
                let message = format!("{} has more than the limit of {FILE_LIMIT} files", top.display());
                return Err(Error::new(Code::BadInput, message).hint("lyx config contracts --set unread=FOLDER/"));
            }
        }
        Ok(survey)
    }

    fn add(&mut self, relative: &Path, path: &Path) {
        let Ok(found) = path.metadata() else { return };
        let name = relative.to_str().map_or_else(|| format!("{relative:?}"), String::from);
        let path = path.to_owned();
        if found.is_file() {
            self.0.insert(name, Entry { path, stamp: Stamp::from(&found), is_program: found.mode() & 0o100 != 0 });
        } else if path.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            self.0.insert(name + "/", Entry { path, stamp: Stamp::default(), is_program: false });
        }
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), entry))
    }

    /// The files that have come, gone or been touched.
    pub fn changed_since(&self, earlier: &Self) -> BTreeSet<String> {
        let names = self.files().chain(earlier.files()).map(|(name, _)| name);
        names.filter(|name| self.0.get(*name) != earlier.0.get(*name)).map(String::from).collect()
    }

    /// Gives each file that is backdated or `is_due` the present time, or a build that goes by times would keep its old output.
    pub fn redate(&mut self, top: &Path, is_due: impl Fn(&str) -> bool) -> Result<()> {
        for (_, entry) in self.0.iter_mut().filter(|(name, it)| it.stamp.is_backdated() || is_due(name)) {
            let is_ours = entry.path.canonicalize().is_ok_and(|it| it.starts_with(top));
            if is_ours && Stamp::of(&entry.path) == Some(entry.stamp) && fs::touch(&entry.path).is_ok() {
                entry.stamp = Stamp::from(&entry.path.metadata().cannot("inspect", &entry.path)?);
            }
        }
        Ok(())
    }
}

/// What tools leave in a checkout, and tests do not read.
fn is_litter(path: &Path, is_folder: bool) -> bool {
    let name = fs::name_of(path);
    let above = path.parent().unwrap_or(path);
    let is_beside = |manifest: &lazy_regex::Regex| {
        fs::entries(above).unwrap_or_default().iter().any(|other| manifest.is_match(&fs::name_of(other)))
    };
    match name.as_str() {
        ".git" | "_lyx" | ".lyx" | ".hashloom" | ".DS_Store" | ".idea" | ".vscode" | ".vs" | ".gradle" => true,
        "node_modules" | "__pycache__" | ".hypothesis" | ".tox" | ".nox" | "htmlcov" | ".coverage" => true,
        "target" if is_folder && is_beside(regex!(r"^(Cargo\.toml|pom\.xml)$")) => true,
        "build" if is_folder && is_beside(regex!(r"^build\.gradle")) => true,
        "bin" | "obj" | "TestResults" if is_folder && is_beside(regex!(r"\.(cs|fs|vb)proj$")) => true,
        _ => is_folder && MARKS.iter().any(|mark| path.join(mark).exists()),
    }
}
