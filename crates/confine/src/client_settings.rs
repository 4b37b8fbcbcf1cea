//! Undoing an agent's change to its client's settings, where the sandbox could not prevent one.
//!
//! A client must write its sessions into the folder that also has its settings and hooks, and those would run later in
//! the user's own sessions. Landlock cannot protect only the settings, and bubblewrap can only for files that exist.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sys::clock::Timestamp;
use sys::stored::{self, Stored};
use sys::{Machine, Result, durable, fs};

use crate::{ProviderAccess, SandboxKind};

/// The name of the file that holds the [`ClientSettingsSnapshot`].
const SNAPSHOT_FILE: &str = "watched.json";
/// The most files of a settings folder that is saved under Landlock. A larger one, such as a folder of plugins, is
/// guarded by the supervisor instead, which slows the agent's writes.
const FILE_COUNT_LIMIT: usize = 500;

/// A copy of an agent client's settings as they were before a step, by which the agent's changes to them are undone.
///
/// It is stored as `watched.json`, with a copy of each file in the folder `before` beside it.
#[derive(Serialize, Deserialize)]
struct ClientSettingsSnapshot {
    /// The settings files and folders that the sandbox cannot protect.
    roots: Vec<PathBuf>,
    /// Each file at or below `roots`, with a hash of its content.
    files: BTreeMap<PathBuf, String>,
    /// The settings within JSON files: each is the file, one of its keys, and that key's value.
    keys: Vec<(PathBuf, String, Value)>,
}

impl Stored for ClientSettingsSnapshot {
    const VERSION: u32 = 1;
}

/// Saves in `folder` a snapshot of the client's settings that the sandbox cannot protect, for [`undo_changes`]. Does
/// nothing if there is no sandbox.
pub fn take_snapshot(provider: &ProviderAccess, sandbox_kind: SandboxKind, folder: &Path) -> Result<()> {
    let is_exposed = |root: &&PathBuf| match sandbox_kind {
        SandboxKind::None => false,
        SandboxKind::Landlock => !is_too_large_to_save(root),
        SandboxKind::Bubblewrap | SandboxKind::Seatbelt => !root.exists() || root.is_symlink(),
    };
    if sandbox_kind == SandboxKind::None {
        return Ok(());
    }
    let roots = Vec::from_iter(provider.settings.iter().filter(is_exposed).cloned());
    let mut files = BTreeMap::new();
    fs::make_folder(folder)?;
    for file in roots.iter().flat_map(|root| files_at(root)) {
        fs::copy_via(folder, &file, &copy_of(&file, &folder.join("before")))?;
        files.insert(file.clone(), fingerprint(&file));
    }
    durable::sync_below(folder)?;
    let keys = provider.settings_keys.iter().map(|(file, key)| (file.clone(), key.clone(), json_in(file)[key].clone()));
    stored::save(&folder.join(SNAPSHOT_FILE), &ClientSettingsSnapshot { roots, files, keys: keys.collect() })
}

/// Whether the settings at `root` have too many files for [`take_snapshot`].
pub(crate) fn is_too_large_to_save(root: &Path) -> bool {
    files_at(root).len() > FILE_COUNT_LIMIT
}

/// Restores the settings that have changed between [`take_snapshot`] and `until`, and returns their paths. Copies of
/// the changed files are kept in `folder`.
pub fn undo_changes(folder: &Path, until: Timestamp) -> Result<Vec<PathBuf>> {
    let Some(snapshot) = stored::load::<ClientSettingsSnapshot>(&folder.join(SNAPSHOT_FILE))? else {
        return Ok(Vec::new());
    };
    let now = snapshot.roots.iter().flat_map(|root| files_at(root));
    let mut undone = Vec::new();
    // A deleted file goes by its folder's time. Undoing changes that, so all times are read first.
    let in_time = now.chain(snapshot.files.keys().cloned()).filter(|file| fs::modified(file) <= Some(until));
    for file in BTreeSet::from_iter(in_time) {
        let before = snapshot.files.get(&file).cloned().unwrap_or_default();
        let now = fingerprint(&file);
        // The snapshot may hold a change that another step's agent made and lyx has undone. It must not come back.
        if now == before || undone_marker(&file, &before)?.exists() {
            continue;
        }
        if fs::occupied(&file) {
            fs::copy_via(folder, &file, &copy_of(&file, &folder.join("changed")))?;
            fs::write(&undone_marker(&file, &now)?, "")?;
        }
        fs::remove_file(&file)?;
        if snapshot.files.contains_key(&file) {
            fs::copy_via(folder, &copy_of(&file, &folder.join("before")), &file)?;
        }
        undone.push(file);
    }
    for (file, key, before) in snapshot.keys {
        let mut now = json_in(&file);
        let is_empty = |value: &Value| value.is_null() || value.as_object().is_some_and(|it| it.is_empty());
        let is_the_same = now[&key] == before || (is_empty(&now[&key]) && is_empty(&before));
        if let Some(object) = now.as_object_mut().filter(|_| !is_the_same && fs::modified(&file) <= Some(until)) {
            fs::copy_via(folder, &file, &copy_of(&file, &folder.join("changed")))?;
            if before.is_null() {
                object.remove(&key)
            } else {
                object.insert(key, before)
            };
            // The file is written in place, so that it keeps its permissions.
            fs::write_files(
                Path::new("/"),
                &[(file.to_string_lossy().into_owned(), format!("{now:#}").into())].into(),
            )?;
            undone.push(file);
        }
    }
    durable::sync_files(undone.clone())?;
    fs::remove_file(&folder.join(SNAPSHOT_FILE)).map(|()| undone)
}

/// Returns the files and links at or below `root`, without hidden entries, which the clients fill themselves.
fn files_at(root: &Path) -> Vec<PathBuf> {
    if root.is_symlink() || !root.is_dir() {
        return Vec::from_iter(fs::occupied(root).then(|| root.to_owned()));
    }
    let entries = fs::entries(root).unwrap_or_default().into_iter();
    entries.filter(|entry| !fs::name_of(entry).starts_with('.')).flat_map(|entry| files_at(&entry)).collect()
}

/// Returns a hash of the file's content, or an empty string if the file is missing.
fn fingerprint(file: &Path) -> String {
    fs::fingerprint(file).unwrap_or_default()
}

/// Returns the path below `folder` at which a copy of `file` is kept.
fn copy_of(file: &Path, folder: &Path) -> PathBuf {
    folder.join(file.strip_prefix("/").unwrap_or(file))
}

/// Returns the path of the marker file which records that this version of `file` was an agent's change, and was undone.
fn undone_marker(file: &Path, fingerprint: &str) -> Result<PathBuf> {
    Machine::private_path(&file.join(fingerprint), "undone")
}

/// Returns the JSON object in `file`, or null if it holds none.
fn json_in(file: &Path) -> Value {
    std::fs::read(file)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .filter(Value::is_object)
        .unwrap_or_default()
}
