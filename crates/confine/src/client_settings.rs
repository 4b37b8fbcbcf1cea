//! Undoing an agent's change to its client's settings, where the sandbox could not prevent one.
//!
//! A client must write its sessions into the folder that also has its settings and hooks, and those would run later in
//! the user's own sessions. Landlock cannot part the two, and bubblewrap only for files that exist.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sys::clock::Timestamp;
use sys::stored::{self, Stored};
use sys::{Machine, Result, durable, fs};

use crate::{Level, Provider};

const LIST: &str = "watched.json";
/// A folder with more files, as one of plugins is, is the client's own to keep up to date.
const FILE_COUNT_LIMIT: usize = 500;

/// `watched.json`: the settings as they were before the step. A copy of each file lies beside it.
#[derive(Serialize, Deserialize)]
struct Watched {
    roots: Vec<PathBuf>,
    /// Each with a hash of its content.
    files: BTreeMap<PathBuf, String>,
    /// A JSON file, one of its keys, and that key's value.
    keys: Vec<(PathBuf, String, Value)>,
}

impl Stored for Watched {
    const VERSION: u32 = 1;
}

/// Keeps in `folder` what [`undo_changes`] will need.
pub fn watch(provider: &Provider, level: Level, folder: &Path) -> Result<()> {
    let is_exposed = |root: &&PathBuf| match level {
        Level::None => false,
        Level::Landlock => files_at(root).len() <= FILE_COUNT_LIMIT,
        Level::Bubblewrap | Level::Seatbelt => !root.exists() || root.is_symlink(),
    };
    if level == Level::None {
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
    stored::save(&folder.join(LIST), &Watched { roots, files, keys: keys.collect() })
}

/// Puts back what has changed between [`watch`] and `until`, and keeps the changed files in `folder`. Gives their paths.
pub fn undo_changes(folder: &Path, until: Timestamp) -> Result<Vec<PathBuf>> {
    let Some(watched) = stored::load::<Watched>(&folder.join(LIST))? else { return Ok(Vec::new()) };
    let now = watched.roots.iter().flat_map(|root| files_at(root));
    let mut undone = Vec::new();
    // A deleted file has its folder's time, which the undoing changes.
    let in_time = now.chain(watched.files.keys().cloned()).filter(|file| fs::modified(file) <= Some(until));
    for file in BTreeSet::from_iter(in_time) {
        let before = watched.files.get(&file).cloned().unwrap_or_default();
        let now = fingerprint(&file);
        // A step that began after another's agent had changed it must not bring that change back.
        if now == before || mark_of_undoing(&file, &before)?.exists() {
            continue;
        }
        if fs::occupied(&file) {
            fs::copy_via(folder, &file, &copy_of(&file, &folder.join("changed")))?;
            fs::write(&mark_of_undoing(&file, &now)?, "")?;
        }
        fs::remove_file(&file)?;
        if watched.files.contains_key(&file) {
            fs::copy_via(folder, &copy_of(&file, &folder.join("before")), &file)?;
        }
        undone.push(file);
    }
    for (file, key, before) in watched.keys {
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
            // In place, so that it keeps its permissions.
            fs::write_files(
                Path::new("/"),
                &[(file.to_string_lossy().into_owned(), format!("{now:#}").into())].into(),
            )?;
            undone.push(file);
        }
    }
    durable::sync_files(undone.clone())?;
    fs::remove_file(&folder.join(LIST)).map(|()| undone)
}

/// The files and links at or below `root`, but for hidden folders, which the clients fill themselves.
fn files_at(root: &Path) -> Vec<PathBuf> {
    if root.is_symlink() || !root.is_dir() {
        return Vec::from_iter(fs::occupied(root).then(|| root.to_owned()));
    }
    let entries = fs::entries(root).unwrap_or_default().into_iter();
    entries.filter(|entry| !fs::name_of(entry).starts_with('.')).flat_map(|entry| files_at(&entry)).collect()
}

/// Empty for a file that is missing.
fn fingerprint(file: &Path) -> String {
    fs::fingerprint(file).unwrap_or_default()
}

fn copy_of(file: &Path, folder: &Path) -> PathBuf {
    folder.join(file.strip_prefix("/").unwrap_or(file))
}

fn mark_of_undoing(file: &Path, fingerprint: &str) -> Result<PathBuf> {
    Machine::private_path(&file.join(fingerprint), "undone")
}

fn json_in(file: &Path) -> Value {
    std::fs::read(file)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .filter(Value::is_object)
        .unwrap_or_default()
}
