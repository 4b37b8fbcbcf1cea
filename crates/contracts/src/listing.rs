//! Listing the files that a test could read: all that are in the checkout, whether git ignores them or not.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use evidence::PathPatterns;
use lazy_regex::regex;
use serde::{Deserialize, Serialize};
use sys::{Error, ErrorCode, IoContext, Result, fs};
use walkdir::WalkDir;

const FILE_LIMIT: usize = 500_000;
/// The largest file that is read, in bytes. A larger one is hashed by its stamp.
const READ_LIMIT: u64 = 16 << 20;
/// A folder with one of these in it is not listed. It is a cache, or an environment that the key covers as part of the
/// toolchain.
const SKIPPED_FOLDER_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];
/// The files in `node_modules` that say which packages it holds. They are listed in the place of that folder.
const NODE_PACKAGE_LISTS: [&str; 6] = [
    ".package-lock.json",
    ".pnpm/lock.yaml",
    ".yarn-integrity",
    ".yarn-state.yml",
    "vitest/package.json",
    "jest/package.json",
];

/// The size, inode and times of a file, by which a change to it is noticed without reading it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileStamp {
    size: u64,
    inode: u64,
    /// The modification time (mtime), in nanoseconds.
    modified: i64,
    /// The status change time (ctime), in nanoseconds.
    changed: i64,
}

/// One file or empty folder in a [`FileListing`]: its full path, and its metadata when it was listed.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ListedFile {
    pub path: PathBuf,
    pub stamp: FileStamp,
    /// Whether the file is executable.
    is_executable: bool,
}

/// A list of all files below a folder that a test could read, as they were at one moment. The keys are paths from that
/// folder. An empty folder is listed too, with a slash at its end.
#[derive(Debug, Clone, Default)]
pub(crate) struct FileListing(pub BTreeMap<String, ListedFile>);

impl FileStamp {
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::from)
    }

    pub fn size(self) -> u64 {
        self.size
    }

    pub fn modified_seconds(self) -> i64 {
        self.modified.div_euclid(1_000_000_000)
    }

    /// Returns whether this file has changed at or after the time when `other` was last modified.
    pub fn has_changed_since(self, other: Self) -> bool {
        self.changed >= other.modified
    }

    /// Returns whether the file came here later than its modification time says, as after `mv` or `cp -p`.
    fn is_backdated(self) -> bool {
        self.changed.saturating_sub(self.modified) > 50_000_000
    }
}

impl From<&Metadata> for FileStamp {
    fn from(found: &Metadata) -> Self {
        let nanos = |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        let modified = nanos(found.mtime(), found.mtime_nsec());
        let changed = nanos(found.ctime(), found.ctime_nsec());
        Self { size: found.len(), inode: found.ino(), modified, changed }
    }
}

impl ListedFile {
    /// Returns the file's content, or `None` if it is too large or cannot be read.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        (self.stamp.size <= READ_LIMIT).then(|| fs::read(&self.path).ok()?)?
    }

    pub fn text(&self) -> Option<String> {
        String::from_utf8(self.bytes()?).ok()
    }

    /// Returns a hash of the file's content and its executable bit. If the content cannot be read, the stamp stands in
    /// for it.
    pub fn hash(&self) -> String {
        format!(
            "{} {}",
            self.is_executable,
            self.bytes().map_or_else(|| format!("{:?}", self.stamp), sys::text::sha256)
        )
    }
}

impl FileListing {
    /// Lists the files below `top`, except litter and what matches `unread`.
    pub fn of(top: &Path, unread: &PathPatterns) -> Result<Self> {
        let mut listing = Self::default();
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
                NODE_PACKAGE_LISTS.iter().for_each(|name| listing.add(&relative.join(name), &path.join(name)));
            } else if !is_left_out {
                listing.add(relative, path);
            }
            if listing.0.len() > FILE_LIMIT {
                let message = format!("{} has more than the limit of {FILE_LIMIT} files", top.display());
                return Err(Error::new(ErrorCode::BadInput, message).hint("lyx config contracts --set unread=FOLDER/"));
            }
        }
        Ok(listing)
    }

    fn add(&mut self, relative: &Path, path: &Path) {
        let Ok(found) = path.metadata() else { return };
        let name = relative.to_str().map_or_else(|| format!("{relative:?}"), String::from);
        let path = path.to_owned();
        if found.is_file() {
            self.0.insert(
                name,
                ListedFile { path, stamp: FileStamp::from(&found), is_executable: found.mode() & 0o100 != 0 },
            );
        } else if path.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            self.0.insert(name + "/", ListedFile { path, stamp: FileStamp::default(), is_executable: false });
        }
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &ListedFile)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), entry))
    }

    /// Returns the files that have been added, removed or touched since `earlier`.
    pub fn changed_since(&self, earlier: &Self) -> BTreeSet<String> {
        let names = self.files().chain(earlier.files()).map(|(name, _)| name);
        names.filter(|name| self.0.get(*name) != earlier.0.get(*name)).map(String::from).collect()
    }

    /// Gives the present time to each file in `top` that is backdated, or that `is_due` accepts. Otherwise a build that
    /// goes by times would keep its old output.
    pub fn touch_outdated(&mut self, top: &Path, is_due: impl Fn(&str) -> bool) -> Result<()> {
        for (_, entry) in self.0.iter_mut().filter(|(name, it)| it.stamp.is_backdated() || is_due(name)) {
            let is_ours = entry.path.canonicalize().is_ok_and(|it| it.starts_with(top));
            if is_ours && FileStamp::of(&entry.path) == Some(entry.stamp) && fs::touch(&entry.path).is_ok() {
                entry.stamp = FileStamp::from(&entry.path.metadata().cannot("inspect", &entry.path)?);
            }
        }
        Ok(())
    }
}

/// Returns whether `path` is something that tools leave in a checkout, and that tests do not read.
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
        _ => is_folder && SKIPPED_FOLDER_MARKERS.iter().any(|mark| path.join(mark).exists()),
    }
}
