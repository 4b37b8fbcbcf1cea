//! Finds code that a worktree's tests would import from outside the worktree, so that they could pass whatever an agent
//! does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fabric::FolderContext;
use lazy_regex::regex;
use sys::{Result, fs};

use super::{DoctorCheck, DoctorCheckStatus};

/// The names of the files that are searched for dependencies given by a path.
const MANIFESTS: [&str; 4] = ["Cargo.toml", "go.mod", "package.json", "pyproject.toml"];

/// Returns a warning that lists up to ten imports from outside a worktree, or a passed check if there is none.
pub(super) fn check_imports(context: &FolderContext) -> DoctorCheck {
    let prime = context.hub.as_ref().map_or(&context.checkout, |hub| &hub.prime);
    let found = || -> Result<Vec<(String, &str)>> {
        let git = git::Git::at(prime);
        let files = git.resolve("HEAD")?.map(|head| git.files_in(&head)).transpose()?.unwrap_or_default();
        Ok([outer_node_modules(prime, &files), outside_path_dependencies(prime, &files)].concat())
    };
    match found() {
        Ok(found) if found.is_empty() => {
            DoctorCheck::new("imports", DoctorCheckStatus::Ok, "none was found that leaves a worktree")
        }
        Ok(found) => {
            let (lines, hints): (Vec<String>, BTreeSet<&str>) = found.into_iter().take(10).unzip();
            hints
                .into_iter()
                .fold(DoctorCheck::new("imports", DoctorCheckStatus::Warning, lines.join("\n")), DoctorCheck::hint)
        }
        Err(error) => DoctorCheck::of("imports", Err(error), DoctorCheckStatus::Warning),
    }
}

/// Returns a message and a hint for each `node_modules` folder above a Node project, since Node looks for packages in
/// every folder above the current one.
fn outer_node_modules(prime: &Path, files: &[PathBuf]) -> Vec<(String, &'static str)> {
    let above = prime.ancestors().skip(1).map(|folder| folder.join("node_modules"));
    let folders = above.filter(|it| it.is_dir() && files.iter().any(|file| file.ends_with("package.json")));
    let hint = "remove that folder, so that a package that the project does not declare fails its tests";
    folders.map(|folder| (format!("Node takes what a worktree lacks from {}", folder.display()), hint)).collect()
}

/// Returns a message and a hint for each dependency in a manifest whose path is absolute, or leads out of the project.
fn outside_path_dependencies(prime: &Path, files: &[PathBuf]) -> Vec<(String, &'static str)> {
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
