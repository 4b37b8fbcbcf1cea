//! The set-up and verify commands of a project whose operator has named none, going by its files.
//!
//! `node` and `python` know those two ecosystems, which have many tools. This file has the others.

mod node;
mod python;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git::{CommitId, Git};
use lazy_regex::regex_is_match;
use sys::{Machine, Result};

/// A command that a project's files suggest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proposal {
    pub command: String,
    /// The file that suggested it.
    pub source: PathBuf,
}

/// A project as one commit has it, and as its user has set it up.
pub struct Survey<'a> {
    machine: &'a Machine,
    /// The user's own checkout, which shows what they have installed and built.
    checkout: &'a Path,
    files: BTreeSet<PathBuf>,
    reader: Reader<'a>,
}

type Reader<'a> = Box<dyn Fn(&Path) -> Option<String> + 'a>;

/// One folder of a [`Survey`].
#[derive(Clone, Copy)]
struct Folder<'a> {
    survey: &'a Survey<'a>,
    path: &'a Path,
}

/// Whether a file says what a project depends on, so that a change to it calls for a new set-up.
pub fn is_manifest(path: &Path) -> bool {
    regex_is_match!(
        r"(?x) ^( (Cargo|pyproject|uv)\.toml | [\w.-]+\.lockb? | (package|package-lock|npm-shrinkwrap|composer)\.json
        | pnpm-(lock|workspace)\.yaml | \.npmrc | \.yarnrc(\.yml)? | .*(requirements|constraints).*\.txt | setup\.(cfg|py) | Pipfile
        | go\.(mod|sum|work) | pom\.xml | (build|settings)\.gradle(\.kts)? | Gemfile | .+\.(gemspec|csproj) | mix\.exs )$",
        &sys::fs::name_of(path)
    ) || path.parent().is_some_and(|folder| folder.ends_with("requirements"))
}

impl<'a> Survey<'a> {
    /// Of the files of `commit`, since those are what a task will have.
    pub fn of(machine: &'a Machine, checkout: &'a Path, git: &'a Git, commit: &CommitId) -> Result<Self> {
        let files = BTreeSet::from_iter(git.files_in(commit)?);
        let commit = commit.clone();
        let reader = Box::new(move |file: &Path| git.texts_in(&commit, &[file]).ok()?.pop()?);
        Ok(Self { machine, checkout, files, reader })
    }

    /// The command that runs the tests of `folder`, from there.
    pub fn verify_command(&self, folder: &Path) -> Option<Proposal> {
        let folder = Folder { survey: self, path: folder };
        // A project's own `test` rule comes first, since it knows best.
        own_rule(folder)
            .or_else(|| folder.propose("Cargo.toml", "cargo test --workspace"))
            .or_else(|| folder.propose("go.mod", "go test ./..."))
            .or_else(|| node::verify_command(folder))
            .or_else(|| java_command(folder, "test", "test"))
            .or_else(|| ruby_tests(folder))
            .or_else(|| python::verify_command(folder))
            .or_else(|| perl_tests(folder))
    }

    /// The commands that install what a task in `folder` needs, each from the top of a checkout. They serve that
    /// folder, those above it, and any other in which the user has installed something.
    pub fn setup_commands(&self, folder: &Path) -> Vec<Proposal> {
        let is_installed =
            |path: &&Path| ["node_modules", ".venv"].iter().any(|it| self.checkout.join(path).join(it).exists());
        let manifests = self.files.iter().filter(|file| is_manifest(file));
        let installed =
            BTreeSet::from_iter(manifests.filter_map(|file| file.parent())).into_iter().filter(is_installed);
        let mut proposals = Vec::new();
        for path in BTreeSet::from_iter(folder.ancestors().chain(installed)) {
            let folder = Folder { survey: self, path };
            let found = [
                node::setup_command(folder),
                python::setup_command(folder),
                folder.propose("Gemfile", "bundle install"),
                folder.propose("Cargo.lock", "cargo fetch"),
                folder.propose("go.sum", "go mod download"),
                java_downloads(folder),
            ];
            proposals.extend(found.into_iter().flatten().map(|proposal| folder.run_from_the_top(proposal)));
        }
        proposals
    }
}

impl<'a> Folder<'a> {
    fn has(self, name: &str) -> bool {
        self.survey.files.contains(&self.path.join(name))
    }

    fn read(self, name: &str) -> Option<String> {
        self.has(name).then(|| (self.survey.reader)(&self.path.join(name)))?
    }

    fn mentions(self, name: &str, word: &str) -> bool {
        self.read(name).is_some_and(|text| text.contains(word))
    }

    /// The files at any depth, by their paths from here.
    fn files(self) -> impl Iterator<Item = &'a Path> {
        self.survey.files.range(self.path.to_owned()..).map_while(move |file| file.strip_prefix(self.path).ok())
    }

    /// This folder, and then each one above it.
    fn upwards(self) -> impl Iterator<Item = Self> {
        self.path.ancestors().map(move |path| Self { path, ..self })
    }

    fn has_program(self, name: &str) -> bool {
        self.survey.machine.find_program(name).is_some()
    }

    /// `command`, if the folder has the file `source`.
    fn propose(self, source: &str, command: impl Into<String>) -> Option<Proposal> {
        self.has(source).then(|| Proposal { command: command.into(), source: self.path.join(source) })
    }

    fn run_from_the_top(self, proposal: Proposal) -> Proposal {
        if self.path.as_os_str().is_empty() {
            return proposal;
        }
        let folder = format!("./{}", self.path.display());
        Proposal { command: format!("cd {} && {}", shell_words::quote(&folder), proposal.command), ..proposal }
    }
}

fn own_rule(folder: Folder<'_>) -> Option<Proposal> {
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
        folder.propose(file, format!("{program} test")).filter(|_| has_the_rule && is_usable)
    })
}

/// The command of the folder's Maven or Gradle build that has these arguments.
fn java_command(folder: Folder<'_>, for_maven: &str, for_gradle: &str) -> Option<Proposal> {
    folder
        .propose("gradlew", format!("./gradlew {for_gradle}"))
        .or_else(|| folder.propose("mvnw", format!("./mvnw --batch-mode {for_maven}")))
        .or_else(|| folder.propose("pom.xml", format!("mvn --batch-mode {for_maven}")))
        .or_else(|| folder.propose("build.gradle", format!("gradle {for_gradle}")))
        .or_else(|| folder.propose("build.gradle.kts", format!("gradle {for_gradle}")))
}

/// The outermost build fetches for all its modules. It compiles nothing, since no stale class may outlive a change.
fn java_downloads(folder: Folder<'_>) -> Option<Proposal> {
    let command = |folder| java_command(folder, "dependency:go-offline", "dependencies");
    command(folder).filter(|_| folder.upwards().skip(1).all(|above| command(above).is_none()))
}

fn ruby_tests(folder: Folder<'_>) -> Option<Proposal> {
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
    folder.propose("Gemfile", command)
}

fn perl_tests(folder: Folder<'_>) -> Option<Proposal> {
    let test = folder.files().find(|file| file.starts_with("t") && file.extension() == Some("t".as_ref()))?;
    folder.propose(test.to_str()?, "prove --lib --recurse t")
}

#[cfg(test)]
mod tests;
