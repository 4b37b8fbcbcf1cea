//! Infers a project's set-up and verify commands from its files, for when the operator has named none.
//!
//! `node` and `python` cover those two ecosystems, which have many tools. This file covers the others.

mod node;
mod python;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git::{CommitId, Git};
use lazy_regex::regex_is_match;
use sys::{Machine, Result};

/// A set-up or verify command that lyx has inferred from a project's files, such as `cargo test --workspace` from a
/// `Cargo.toml`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InferredCommand {
    pub command: String,
    /// The file from which the command was inferred.
    pub source: PathBuf,
}

/// The files of a project at one commit, from which its set-up and verify commands are inferred. It also looks at what
/// the user has installed, on the machine and in their own checkout.
pub struct ProjectFiles<'a> {
    machine: &'a Machine,
    /// The user's own checkout, which shows what they have installed and built.
    checkout: &'a Path,
    /// The paths of all the commit's files.
    files: BTreeSet<PathBuf>,
    reader: ProjectFileReader<'a>,
}

/// A function that returns the text of a project's file, given its path from the top, or `None` if it cannot be read.
type ProjectFileReader<'a> = Box<dyn Fn(&Path) -> Option<String> + 'a>;

/// One folder of a project, as the place for which commands are inferred. File names that are passed to its methods are
/// relative to the folder.
#[derive(Clone, Copy)]
struct ProjectFolder<'a> {
    project: &'a ProjectFiles<'a>,
    /// The folder's path from the top of the project.
    path: &'a Path,
}

/// Returns whether the file says what a project depends on, so that a change to it calls for a new set-up.
pub fn is_manifest(path: &Path) -> bool {
    regex_is_match!(
        r"(?x) ^( (Cargo|pyproject|uv)\.toml | [\w.-]+\.lockb? | (package|package-lock|npm-shrinkwrap|composer)\.json
        | pnpm-(lock|workspace)\.yaml | \.npmrc | \.yarnrc(\.yml)? | .*(requirements|constraints).*\.txt | setup\.(cfg|py) | Pipfile
        | go\.(mod|sum|work) | pom\.xml | (build|settings)\.gradle(\.kts)? | Gemfile | .+\.(gemspec|csproj) | mix\.exs )$",
        &sys::fs::name_of(path)
    ) || path.parent().is_some_and(|folder| folder.ends_with("requirements"))
}

impl<'a> ProjectFiles<'a> {
    /// Lists the files of `commit`, since those are what a task will have. `checkout` is the user's own checkout.
    pub fn of(machine: &'a Machine, checkout: &'a Path, git: &'a Git, commit: &CommitId) -> Result<Self> {
        let files = BTreeSet::from_iter(git.files_in(commit)?);
        let commit = commit.clone();
        let reader = Box::new(move |file: &Path| git.texts_in(&commit, &[file]).ok()?.pop()?);
        Ok(Self { machine, checkout, files, reader })
    }

    /// Infers the command that runs the tests of `folder`, to be run in that folder. `None` if the files suggest none.
    pub fn verify_command(&self, folder: &Path) -> Option<InferredCommand> {
        let folder = ProjectFolder { project: self, path: folder };
        // A project's own `test` rule comes first, since it knows best.
        test_rule_command(folder)
            .or_else(|| folder.infer_from("Cargo.toml", "cargo test --workspace"))
            .or_else(|| folder.infer_from("go.mod", "go test ./..."))
            .or_else(|| node::verify_command(folder))
            .or_else(|| java_command(folder, "test", "test"))
            .or_else(|| ruby_verify_command(folder))
            .or_else(|| python::verify_command(folder))
            .or_else(|| perl_verify_command(folder))
    }

    /// Infers the commands that install what a task in `folder` needs, each to be run at the top of a checkout. They
    /// cover that folder, those above it, and any other in which the user has installed something.
    pub fn setup_commands(&self, folder: &Path) -> Vec<InferredCommand> {
        let is_installed =
            |path: &&Path| ["node_modules", ".venv"].iter().any(|it| self.checkout.join(path).join(it).exists());
        let manifests = self.files.iter().filter(|file| is_manifest(file));
        let installed =
            BTreeSet::from_iter(manifests.filter_map(|file| file.parent())).into_iter().filter(is_installed);
        let mut commands = Vec::new();
        for path in BTreeSet::from_iter(folder.ancestors().chain(installed)) {
            let folder = ProjectFolder { project: self, path };
            let found = [
                node::setup_command(folder),
                python::setup_command(folder),
                folder.infer_from("Gemfile", "bundle install"),
                folder.infer_from("Cargo.lock", "cargo fetch"),
                folder.infer_from("go.sum", "go mod download"),
                java_setup_command(folder),
            ];
            commands.extend(found.into_iter().flatten().map(|inferred| folder.run_from_the_top(inferred)));
        }
        commands
    }
}

impl<'a> ProjectFolder<'a> {
    fn has(self, name: &str) -> bool {
        self.project.files.contains(&self.path.join(name))
    }

    fn read(self, name: &str) -> Option<String> {
        self.has(name).then(|| (self.project.reader)(&self.path.join(name)))?
    }

    /// Returns whether the file `name` exists and contains `word`.
    fn mentions(self, name: &str, word: &str) -> bool {
        self.read(name).is_some_and(|text| text.contains(word))
    }

    /// Returns the files in this folder at any depth, by their paths from it.
    fn files(self) -> impl Iterator<Item = &'a Path> {
        self.project.files.range(self.path.to_owned()..).map_while(move |file| file.strip_prefix(self.path).ok())
    }

    /// Returns this folder, and then each one above it.
    fn upwards(self) -> impl Iterator<Item = Self> {
        self.path.ancestors().map(move |path| Self { path, ..self })
    }

    /// Returns whether the program is on this machine's PATH.
    fn has_program(self, name: &str) -> bool {
        self.project.machine.find_program(name).is_some()
    }

    /// Returns `command` as inferred from the file `source`, if the folder has that file.
    fn infer_from(self, source: &str, command: impl Into<String>) -> Option<InferredCommand> {
        self.has(source).then(|| InferredCommand { command: command.into(), source: self.path.join(source) })
    }

    /// Puts a `cd` to this folder before the command, so that it can be run at the top of a checkout.
    fn run_from_the_top(self, inferred: InferredCommand) -> InferredCommand {
        if self.path.as_os_str().is_empty() {
            return inferred;
        }
        let folder = format!("./{}", self.path.display());
        InferredCommand { command: format!("cd {} && {}", shell_words::quote(&folder), inferred.command), ..inferred }
    }
}

/// Returns `make test` or `just test`, if the folder's Makefile or justfile has a `test` rule.
fn test_rule_command(folder: ProjectFolder<'_>) -> Option<InferredCommand> {
    let files = [
        ("GNUmakefile", "make"),
        ("Makefile", "make"),
        ("makefile", "make"),
        ("justfile", "just"),
        ("Justfile", "just"),
    ];
    files.into_iter().find_map(|(file, program)| {
        let text = folder.read(file)?;
        let has_the_rule = regex_is_match!(r"(?m)^([\w.-]+ +)*test( +[\w.*+=\x22'-]+)* *:([^=]|$)", &text);
        // Many who work on a project that has a justfile do without `just`.
        let is_usable = program == "make" || folder.has_program(program);
        folder.infer_from(file, format!("{program} test")).filter(|_| has_the_rule && is_usable)
    })
}

/// Returns the command that runs the folder's Maven or Gradle build, with the arguments given for that tool.
fn java_command(folder: ProjectFolder<'_>, for_maven: &str, for_gradle: &str) -> Option<InferredCommand> {
    folder
        .infer_from("gradlew", format!("./gradlew {for_gradle}"))
        .or_else(|| folder.infer_from("mvnw", format!("./mvnw --batch-mode {for_maven}")))
        .or_else(|| folder.infer_from("pom.xml", format!("mvn --batch-mode {for_maven}")))
        .or_else(|| folder.infer_from("build.gradle", format!("gradle {for_gradle}")))
        .or_else(|| folder.infer_from("build.gradle.kts", format!("gradle {for_gradle}")))
}

/// Returns the command that downloads the dependencies of a Maven or Gradle build. Only the outermost build gets one,
/// since it fetches for all its modules. The command compiles nothing, since no stale class may outlive a change.
fn java_setup_command(folder: ProjectFolder<'_>) -> Option<InferredCommand> {
    let command = |folder| java_command(folder, "dependency:go-offline", "dependencies");
    command(folder).filter(|_| folder.upwards().skip(1).all(|above| command(above).is_none()))
}

fn ruby_verify_command(folder: ProjectFolder<'_>) -> Option<InferredCommand> {
    let has_files_in =
        |name: &str| folder.files().any(|file| file.starts_with(name) && file.extension() == Some("rb".as_ref()));
    let command = if has_files_in("spec") {
        "bundle exec rspec"
    } else if folder.has("bin/rails") {
        "bin/rails test"
    } else if has_files_in("test") && folder.has("Rakefile") {
        "bundle exec rake test"
    } else {
        return None;
    };
    folder.infer_from("Gemfile", command)
}

fn perl_verify_command(folder: ProjectFolder<'_>) -> Option<InferredCommand> {
    let test = folder.files().find(|file| file.starts_with("t") && file.extension() == Some("t".as_ref()))?;
    folder.infer_from(test.to_str()?, "prove --lib --recurse t")
}

#[cfg(test)]
mod tests;
