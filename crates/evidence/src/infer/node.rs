//! Infers the set-up and verify commands of a project that has a `package.json`.

use std::path::Path;

use lazy_regex::regex;
use serde_json::Value;

use super::{InferredCommand, ProjectFolder};

/// The package manager that a JavaScript project uses. It displays as the name of its program.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum NodePackageManager {
    Npm,
    Pnpm,
    Yarn,
    Bun,
}

const LOCK_FILES: [(&str, NodePackageManager); 6] = [
    ("pnpm-lock.yaml", NodePackageManager::Pnpm),
    ("yarn.lock", NodePackageManager::Yarn),
    ("bun.lock", NodePackageManager::Bun),
    ("bun.lockb", NodePackageManager::Bun),
    ("package-lock.json", NodePackageManager::Npm),
    ("npm-shrinkwrap.json", NodePackageManager::Npm),
];

/// Infers the command that runs the package's tests once, after a build if they need one.
pub(super) fn verify_command(folder: ProjectFolder<'_>) -> Option<InferredCommand> {
    let manifest = manifest_in(folder)?;
    let manager = manager_of(folder);
    let script = |name: &str| manifest["scripts"][name].as_str().filter(|text| !text.contains("no test specified"));
    let watch_flag = regex!(r"\s+(--watch(All)?(=true)?|watch)(\s|$)");
    let tests = match script("test") {
        // Most runners stop watching when they see that they run in CI, but not if they are told to watch.
        Some(text) if watch_flag.is_match(text) => {
            match ["test:ci", "test:run"].into_iter().find(|it| script(it).is_some()) {
                Some(name) => format!("{manager} run {name}"),
                None => format!("npm exec --no -c {}", shell_words::quote(watch_flag.replace_all(text, " ").trim())),
            }
        }
        Some("ng test") => "npm test -- --watch=false".to_owned(),
        // `bun test` is Bun's own runner, and not the script.
        Some(_) if manager == NodePackageManager::Bun => "bun run test".to_owned(),
        Some(_) => format!("{manager} test"),
        None if is_a_workspace(folder) && has_a_member_with_tests(folder) => {
            tests_of_all_members(manager, folder).to_owned()
        }
        None if manager == NodePackageManager::Bun => "bun test".to_owned(),
        None => return None,
    };
    let builds_by_itself = ["pretest", "test"].into_iter().filter_map(script).any(|text| text.contains("build"));
    let must_build = script("build").is_some() && !builds_by_itself && has_built_entry_points(folder);
    folder.infer_from("package.json", if must_build { format!("{manager} run build && {tests}") } else { tests })
}

/// Infers the command that installs the package's dependencies. Without a lock file, a package that has no dependencies
/// or is a member of a workspace gets none.
pub(super) fn setup_command(folder: ProjectFolder<'_>) -> Option<InferredCommand> {
    let manifest = manifest_in(folder)?;
    let manager = manager_of(folder);
    if let Some((lock, _)) = LOCK_FILES.into_iter().find(|(lock, its_own)| *its_own == manager && folder.has(lock)) {
        let command = match manager {
            NodePackageManager::Npm => "npm ci --no-audit --no-fund".to_owned(),
            NodePackageManager::Yarn if is_modern_yarn(folder) => "yarn install --immutable".to_owned(),
            _ => format!("{manager} install --frozen-lockfile"),
        };
        return folder.infer_from(lock, command);
    }
    let is_a_member = folder.upwards().skip(1).any(is_a_workspace);
    let lists_packages = |key: &str| manifest[key].as_object().is_some_and(|packages| !packages.is_empty());
    let needs_packages = lists_packages("dependencies") || lists_packages("devDependencies") || is_a_workspace(folder);
    let command = match manager {
        NodePackageManager::Npm => "npm install --no-package-lock --no-audit --no-fund".to_owned(),
        NodePackageManager::Pnpm => "pnpm install --no-frozen-lockfile".to_owned(),
        _ => format!("{manager} install"),
    };
    folder.infer_from("package.json", command).filter(|_| needs_packages && !is_a_member)
}

fn manifest_in(folder: ProjectFolder<'_>) -> Option<Value> {
    serde_json::from_str(&folder.read("package.json")?).ok()
}

/// Returns the package manager that the nearest manifest names, or whose lock file lies nearest. The default is npm.
fn manager_of(folder: ProjectFolder<'_>) -> NodePackageManager {
    let in_folder = |folder: ProjectFolder<'_>| {
        let manifest = manifest_in(folder).unwrap_or_default();
        let named = manifest["packageManager"].as_str().unwrap_or_default();
        let by_name = LOCK_FILES.into_iter().find(|(_, manager)| named.starts_with(&format!("{manager}@")));
        let by_lock = || LOCK_FILES.into_iter().find(|(lock, _)| folder.has(lock));
        let by_workspace = folder.has("pnpm-workspace.yaml").then_some(NodePackageManager::Pnpm);
        by_name.or_else(by_lock).map(|(_, manager)| manager).or(by_workspace)
    };
    folder.upwards().find_map(in_folder).unwrap_or(NodePackageManager::Npm)
}

/// Returns whether the project uses Yarn 2 or later, whose flags differ from those of Yarn 1.
fn is_modern_yarn(folder: ProjectFolder<'_>) -> bool {
    folder.has(".yarnrc.yml") || folder.mentions("yarn.lock", "\n__metadata:")
}

fn is_a_workspace(folder: ProjectFolder<'_>) -> bool {
    folder.has("pnpm-workspace.yaml") || manifest_in(folder).is_some_and(|manifest| !manifest["workspaces"].is_null())
}

/// Returns the manifests in `folder` and below it, each with its folder's path from `folder`.
fn packages(folder: ProjectFolder<'_>) -> impl Iterator<Item = (&Path, Value)> {
    let manifests = folder.files().filter(|file| file.ends_with("package.json"));
    manifests.filter_map(move |file| Some((file.parent()?, serde_json::from_str(&folder.read(file.to_str()?)?).ok()?)))
}

fn has_a_member_with_tests(folder: ProjectFolder<'_>) -> bool {
    packages(folder).any(|(_, manifest)| manifest["scripts"]["test"].is_string())
}

fn tests_of_all_members(manager: NodePackageManager, folder: ProjectFolder<'_>) -> &'static str {
    match manager {
        NodePackageManager::Pnpm => "pnpm --recursive test",
        NodePackageManager::Yarn if is_modern_yarn(folder) => "yarn workspaces foreach --all run test",
        NodePackageManager::Bun => "bun run --filter '*' test",
        NodePackageManager::Npm | NodePackageManager::Yarn => "npm test --workspaces --if-present",
    }
}

/// Returns whether a package has an entry point that git does not track, and that the user has built in their own
/// checkout.
fn has_built_entry_points(folder: ProjectFolder<'_>) -> bool {
    packages(folder).any(|(package, manifest)| {
        let mut entry_points = ["main", "module", "exports"].into_iter().flat_map(|key| texts_in(&manifest[key]));
        entry_points.any(|entry_point| {
            let file = sys::fs::without_dots(&folder.path.join(package).join(entry_point.trim_start_matches("./")));
            !folder.project.files.contains(&file) && folder.project.checkout.join(file).is_file()
        })
    })
}

/// Returns `value` if it is a string, or the strings in it and its nested objects.
fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        other => Vec::from_iter(other.as_str()),
    }
}
