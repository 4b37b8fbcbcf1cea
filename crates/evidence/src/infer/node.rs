//! Projects that have a `package.json`.

use std::path::Path;

use lazy_regex::regex;
use serde_json::Value;

use super::{Folder, Proposal};

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Manager {
    Npm,
    Pnpm,
    Yarn,
    Bun,
}

const LOCK_FILES: [(&str, Manager); 6] = [
    ("pnpm-lock.yaml", Manager::Pnpm),
    ("yarn.lock", Manager::Yarn),
    ("bun.lock", Manager::Bun),
    ("bun.lockb", Manager::Bun),
    ("package-lock.json", Manager::Npm),
    ("npm-shrinkwrap.json", Manager::Npm),
];

pub(super) fn verify_command(folder: Folder<'_>) -> Option<Proposal> {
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
        Some(_) if manager == Manager::Bun => "bun run test".to_owned(),
        Some(_) => format!("{manager} test"),
        None if is_a_workspace(folder) && has_a_member_with_tests(folder) => {
            tests_of_all_members(manager, folder).to_owned()
        }
        None if manager == Manager::Bun => "bun test".to_owned(),
        None => return None,
    };
    let builds_by_itself = ["pretest", "test"].into_iter().filter_map(script).any(|text| text.contains("build"));
    let must_build = script("build").is_some() && !builds_by_itself && has_built_entry_points(folder);
    folder.propose("package.json", if must_build { format!("{manager} run build && {tests}") } else { tests })
}

pub(super) fn setup_command(folder: Folder<'_>) -> Option<Proposal> {
    let manifest = manifest_in(folder)?;
    let manager = manager_of(folder);
    if let Some((lock, _)) = LOCK_FILES.into_iter().find(|(lock, its_own)| *its_own == manager && folder.has(lock)) {
        let command = match manager {
            Manager::Npm => "npm ci --no-audit --no-fund".to_owned(),
            Manager::Yarn if is_modern_yarn(folder) => "yarn install --immutable".to_owned(),
            _ => format!("{manager} install --frozen-lockfile"),
        };
        return folder.propose(lock, command);
    }
    let is_a_member = folder.upwards().skip(1).any(is_a_workspace);
    let lists_packages = |key: &str| manifest[key].as_object().is_some_and(|packages| !packages.is_empty());
    let needs_packages = lists_packages("dependencies") || lists_packages("devDependencies") || is_a_workspace(folder);
    let command = match manager {
        Manager::Npm => "npm install --no-package-lock --no-audit --no-fund".to_owned(),
        Manager::Pnpm => "pnpm install --no-frozen-lockfile".to_owned(),
        _ => format!("{manager} install"),
    };
    folder.propose("package.json", command).filter(|_| needs_packages && !is_a_member)
}

fn manifest_in(folder: Folder<'_>) -> Option<Value> {
    serde_json::from_str(&folder.read("package.json")?).ok()
}

/// The one that the nearest manifest names, or whose lock file lies nearest.
fn manager_of(folder: Folder<'_>) -> Manager {
    let in_folder = |folder: Folder<'_>| {
        let manifest = manifest_in(folder).unwrap_or_default();
        let named = manifest["packageManager"].as_str().unwrap_or_default();
        let by_name = LOCK_FILES.into_iter().find(|(_, manager)| named.starts_with(&format!("{manager}@")));
        let by_lock = || LOCK_FILES.into_iter().find(|(lock, _)| folder.has(lock));
        let by_workspace = folder.has("pnpm-workspace.yaml").then_some(Manager::Pnpm);
        by_name.or_else(by_lock).map(|(_, manager)| manager).or(by_workspace)
    };
    folder.upwards().find_map(in_folder).unwrap_or(Manager::Npm)
}

fn is_modern_yarn(folder: Folder<'_>) -> bool {
    folder.has(".yarnrc.yml") || folder.mentions("yarn.lock", "\n__metadata:")
}

fn is_a_workspace(folder: Folder<'_>) -> bool {
    folder.has("pnpm-workspace.yaml") || manifest_in(folder).is_some_and(|manifest| !manifest["workspaces"].is_null())
}

/// The manifests in `folder` and below it, each with its folder's path from there.
fn packages(folder: Folder<'_>) -> impl Iterator<Item = (&Path, Value)> {
    let manifests = folder.files().filter(|file| file.ends_with("package.json"));
    manifests.filter_map(move |file| Some((file.parent()?, serde_json::from_str(&folder.read(file.to_str()?)?).ok()?)))
}

fn has_a_member_with_tests(folder: Folder<'_>) -> bool {
    packages(folder).any(|(_, manifest)| manifest["scripts"]["test"].is_string())
}

fn tests_of_all_members(manager: Manager, folder: Folder<'_>) -> &'static str {
    match manager {
        Manager::Pnpm => "pnpm --recursive test",
        Manager::Yarn if is_modern_yarn(folder) => "yarn workspaces foreach --all run test",
        Manager::Bun => "bun run --filter '*' test",
        Manager::Npm | Manager::Yarn => "npm test --workspaces --if-present",
    }
}

/// Whether a package is entered through a file that git does not track, and that the user has built.
fn has_built_entry_points(folder: Folder<'_>) -> bool {
    packages(folder).any(|(package, manifest)| {
        let mut entry_points = ["main", "module", "exports"].into_iter().flat_map(|key| texts_in(&manifest[key]));
        entry_points.any(|entry_point| {
            let file = sys::fs::without_dots(&folder.path.join(package).join(entry_point.trim_start_matches("./")));
            !folder.survey.files.contains(&file) && folder.survey.checkout.join(file).is_file()
        })
    })
}

fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        other => Vec::from_iter(other.as_str()),
    }
}
