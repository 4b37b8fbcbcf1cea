//! Finding code that a worktree's tests would take from somewhere else, so that they pass whatever an agent does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fabric::FolderContext;
use lazy_regex::regex;
use sys::{Result, fs};

use super::{Check, Health};

const MANIFESTS: [&str; 4] = ["Cargo.toml", "go.mod", "package.json", "pyproject.toml"];

pub(super) fn examine(place: &FolderContext) -> Check {
    let prime = place.hub.as_ref().map_or(&place.checkout, |hub| &hub.prime);
    let found = || -> Result<Vec<(String, &str)>> {
        let git = git::Git::at(prime);
        let files = git.resolve("HEAD")?.map(|head| git.files_in(&head)).transpose()?.unwrap_or_default();
        Ok([node(prime, &files), paths(prime, &files)].concat())
    };
    match found() {
        Ok(found) if found.is_empty() => Check::new("imports", Health::Ok, "none was found that leaves a worktree"),
        Ok(found) => {
            let (lines, hints): (Vec<String>, BTreeSet<&str>) = found.into_iter().take(10).unzip();
            hints.into_iter().fold(Check::new("imports", Health::Warning, lines.join("\n")), Check::hint)
        }
        Err(error) => Check::of("imports", Err(error), Health::Warning),
    }
}

/// Node looks for packages in every folder above the one that it is in.
fn node(prime: &Path, files: &[PathBuf]) -> Vec<(String, &'static str)> {
    let above = prime.ancestors().skip(1).map(|folder| folder.join("node_modules"));
    let folders = above.filter(|it| it.is_dir() && files.iter().any(|file| file.ends_with("package.json")));
    let hint = "remove that folder, so that a package that the project does not declare fails its tests";
    folders.map(|folder| (format!("Node takes what a worktree lacks from {}", folder.display()), hint)).collect()
}

/// A dependency by a path that is absolute, or that climbs out of the project.
fn paths(prime: &Path, files: &[PathBuf]) -> Vec<(String, &'static str)> {
    let dependency = regex!(r#"(?:\bpath\s*=\s*"|=>\s*|"(?:file|link):)((?:\.\.)?/[^"\s]*|\.\.)"#);
    let mut found = Vec::new();
    for file in files.iter().filter(|file| MANIFESTS.iter().any(|name| file.ends_with(name))) {
        let text = fs::read_text(&prime.join(file)).unwrap_or_default();
        let folder = file.parent().unwrap_or(file);
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim_start().starts_with(['#', '/'])) {
            let leaves = |path: &&str| {
                !fs::without_dots(&Path::new("/worktree").join(folder).join(path)).starts_with("/worktree")
            };
            let path = dependency.captures(line).and_then(|it| it.get(1)).map(|it| it.as_str()).filter(leaves);
            let hint = "a worktree lies in the hub, so link that path there, or depend on it by a version or a git URL";
            found.extend(
                path.map(|path| (format!("{}:{number}: `{path}` lies outside the checkout", file.display()), hint)),
            );
        }
    }
    found
}
