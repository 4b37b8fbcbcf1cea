//! The two symbolic links in each checkout, `_lyx` and `.lyx`, and keeping git from seeing them.

use std::path::{Path, PathBuf};

use git::{Git, GitDirs};
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Error, ErrorCode, Result, fs};

/// The names of the links that lyx puts in each checkout: the one to the weft, and the one to machine-local scratch.
pub const LINKS: [&str; 2] = ["_lyx", ".lyx"];

/// A note of what lyx has added to a repository's `info/exclude`, so that it can be undone. It is `lyx/exclude.json`
/// in the git folder.
#[derive(Serialize, Deserialize)]
struct ExcludeAddition {
    /// Whether `info/exclude` existed before.
    had_file: bool,
    /// Whether the file was empty or ended in a newline before.
    had_last_newline: bool,
    /// The lines that lyx has added.
    rules: Vec<String>,
}

impl Stored for ExcludeAddition {
    const VERSION: u32 = 1;
}

/// Makes or repairs both links. Git is told to ignore them first, so that `git status` never shows them.
pub(crate) fn wire(checkout: &Path, weft: &Path, scratch: &Path) -> Result<()> {
    require_free_names(checkout)?;
    hide(&Git::at(checkout).git_dirs()?)?;
    fs::make_folder(scratch)?;
    LINKS.into_iter().zip([weft, scratch]).try_for_each(|(name, target)| fs::link(target, &checkout.join(name)))
}

/// Whether both links lead to their targets, and git is told to ignore them.
pub(crate) fn is_wired(checkout: &Path, weft: &Path, scratch: &Path) -> Result<bool> {
    let leads =
        LINKS.into_iter().zip([weft, scratch]).all(|(name, target)| fs::is_link_to(&checkout.join(name), target));
    let Some(location) = GitDirs::of(checkout).filter(|_| leads && scratch.is_dir()) else { return Ok(false) };
    Ok(missing_rules(&fs::read(&exclude_file(&location))?.unwrap_or_default()).is_empty())
}

/// Returns the files and folders that stand where a link belongs.
pub(crate) fn link_blockers(checkout: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    LINKS.map(|name| checkout.join(name)).into_iter().filter(|path| fs::occupied(path) && !path.is_symlink())
}

/// Fails if a file or a folder stands where a link belongs.
pub(crate) fn require_free_names(checkout: &Path) -> Result<()> {
    link_blockers(checkout).next().map_or(Ok(()), |path| {
        let message = format!("{} exists, and lyx needs that name for a link", path.display());
        Err(Error::new(ErrorCode::UnsupportedRepository, message).hint("rename it"))
    })
}

/// Adds the links to `info/exclude`, and records what it has added.
fn hide(location: &GitDirs) -> Result<()> {
    let path = exclude_file(location);
    let addition_path = addition_file(location);
    let found = fs::read(&path)?;
    let mut text = found.clone().unwrap_or_default();
    let missing = missing_rules(&text);
    let had_last_newline = text.last().is_none_or(|last| *last == b'\n');
    if missing.is_empty() {
        return Ok(());
    }
    let mut addition = stored::load(&addition_path)?.unwrap_or(ExcludeAddition {
        had_file: found.is_some(),
        had_last_newline,
        rules: Vec::new(),
    });
    addition.rules.retain(|rule| !missing.contains(rule));
    addition.rules.extend(missing.clone());
    stored::save(&addition_path, &addition)?;
    text.extend(format!("{}{}\n", if had_last_newline { "" } else { "\n" }, missing.join("\n")).bytes());
    fs::write(&path, text)
}

/// Fails if the note of what lyx has added cannot be read, as [`unhide`] then would.
pub(crate) fn require_known(location: &GitDirs) -> Result<()> {
    stored::load::<ExcludeAddition>(&addition_file(location)).map(drop)
}

/// Takes out of `info/exclude` what lyx has put in.
pub(crate) fn unhide(location: &GitDirs) -> Result<()> {
    let path = exclude_file(location);
    let (Some(addition), Some(text)) = (stored::load::<ExcludeAddition>(&addition_file(location))?, fs::read(&path)?)
    else {
        return Ok(());
    };
    let is_ours = |line: &[u8]| addition.rules.iter().any(|rule| line.trim_ascii_end() == rule.as_bytes());
    let lines = || text.split_inclusive(|byte| *byte == b'\n');
    let mut kept: Vec<u8> = lines().filter(|line| !is_ours(line)).flatten().copied().collect();
    if !addition.had_last_newline && lines().next_back().is_some_and(is_ours) {
        kept.pop();
    }
    if kept.is_empty() && !addition.had_file { fs::remove_file(&path) } else { fs::write(&path, kept) }
}

fn missing_rules(text: &[u8]) -> Vec<String> {
    let is_listed =
        |rule: &String| text.split(|byte| *byte == b'\n').any(|line| line.trim_ascii_end() == rule.as_bytes());
    LINKS.map(|name| format!("/{name}")).into_iter().filter(|rule| !is_listed(rule)).collect()
}

fn exclude_file(location: &GitDirs) -> PathBuf {
    let path = location.common.join("info/exclude");
    path.canonicalize().unwrap_or(path)
}

fn addition_file(location: &GitDirs) -> PathBuf {
    location.common.join("lyx/exclude.json")
}
