//! The two links in each checkout, and keeping git from seeing them.

use std::path::Path;

use git::Git;
use sys::{Code, Error, Result, fs};

/// The link to the weft, and the link to machine-local scratch.
pub const LINKS: [&str; 2] = ["_lyx", ".lyx"];

/// Makes or mends both links. They are hidden first, so that `git status` never shows them.
pub(crate) fn wire(checkout: &Path, weft: &Path, scratch: &Path) -> Result<()> {
    require_free_names(checkout)?;
    hide(&Git::at(checkout))?;
    fs::make_folder(scratch)?;
    for (name, target) in LINKS.into_iter().zip([weft, scratch]) {
        let link = checkout.join(name);
        if link.read_link().ok().as_deref() != Some(target) {
            fs::link(target, &link)?;
        }
    }
    Ok(())
}

pub(crate) fn require_free_names(checkout: &Path) -> Result<()> {
    let taken = LINKS.map(|name| checkout.join(name)).into_iter().find(|path| fs::occupied(path) && !path.is_symlink());
    taken.map_or(Ok(()), |path| {
        let message = format!("{} exists, and lyx needs that name for a link", path.display());
        Err(Error::new(Code::UnsupportedRepository, message).hint("rename it"))
    })
}

fn hide(git: &Git) -> Result<()> {
    let path = git.location()?.common.join("info/exclude");
    let path = path.canonicalize().unwrap_or(path);
    let mut rules = fs::read(&path)?.unwrap_or_default();
    let is_listed =
        |rule: &String| rules.split(|byte| *byte == b'\n').any(|line| line.trim_ascii_end() == rule.as_bytes());
    let missing: Vec<String> =
        LINKS.map(|name| format!("/{name}")).into_iter().filter(|rule| !is_listed(rule)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    if rules.last().is_some_and(|last| *last != b'\n') {
        rules.push(b'\n');
    }
    rules.extend(format!("{}\n", missing.join("\n")).bytes());
    fs::write(&path, rules)
}
