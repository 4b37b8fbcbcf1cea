//! Describes the programs that a check would run with, so that an earlier pass is reused only if they are the same.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sys::{Machine, process};

/// For each language: the files that show that a project uses it, its program, and the argument that prints the
/// program's version. Behind rustup, pyenv and their like, the version changes while the file on PATH does not, so the
/// program has to be asked.
const VERSION_COMMANDS: &[(&[&str], &str, &str)] = &[
    (&["Cargo.toml"], "rustc", "--version"),
    (&["go.mod"], "go", "version"),
    (&["package.json"], "node", "--version"),
    (&["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "requirements.txt"], "python3", "--version"),
    (&["pom.xml", "build.gradle", "build.gradle.kts"], "java", "-version"),
    (&["Gemfile"], "ruby", "--version"),
];
const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

/// Returns a text that describes the folders on PATH, the programs that `command` names, and the versions of the
/// languages that are used in `project_folders`.
pub(crate) fn describe(machine: &Machine, command: &str, project_folders: &[&Path]) -> String {
    let words = command.split(|letter: char| letter.is_whitespace() || ";&|()`\"'".contains(letter));
    let named = words.filter(|word| !word.contains('/')).take(200).filter_map(|word| machine.find_program(word));
    let files = machine.program_folders().into_iter().chain(named).map(describe_file);

    let has = |name: &&str| project_folders.iter().any(|folder| folder.join(name).exists());
    let version_commands = VERSION_COMMANDS.iter().filter(|(files, ..)| files.iter().any(has));
    files.chain(version_commands.filter_map(|(_, program, flag)| version(program, flag))).collect::<Vec<_>>().join("\n")
}

/// Returns the path with its size and modification time. A folder's time changes whenever a program in it is added,
/// removed or replaced.
fn describe_file(path: PathBuf) -> String {
    let facts = path.metadata().map(|found| (found.len(), found.mtime(), found.mtime_nsec()));
    format!("{} {:?}", path.display(), facts.ok())
}

/// Returns what `program` prints for `flag`. It is run outside the checkout, whose files could name any program as the
/// toolchain.
fn version(program: &str, flag: &str) -> Option<String> {
    let said =
        process::capture(process::command(program).arg(flag).current_dir(Path::new("/")), &[], VERSION_TIMEOUT).ok()?;
    Some(format!("{}{}", String::from_utf8_lossy(&said.stdout), said.stderr))
}
