//! The test runners: which one runs a test, from which folder, and how its report is read. Each runner has a submodule.

mod cargo;
mod custom;
mod dotnet;
mod go;
mod junit;
mod maven;
mod node;
mod pytest;

use std::path::{Path, PathBuf};

use evidence::CommandResult;
use sys::{Result, fs};

pub(crate) use self::cargo::shares_target_folder;
pub use self::custom::CustomTestRunner;
use crate::CodeAddress;
use crate::cache::VerificationCache;
use crate::executor::CommandExecutor;
use crate::listing::FileListing;
use crate::python_interpreter::PythonInterpreter;

/// A program that runs a contract's tests, such as pytest or `cargo test`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum TestRunner {
    Pytest,
    Cargo,
    Go,
    Vitest,
    Jest,
    Maven,
    Dotnet,
    /// A runner that the user has configured, by its index among those.
    Custom(usize),
}

/// A test runner together with the project folder that it runs in. All tests that share both are run by one command.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TestSuite {
    pub runner: TestRunner,
    /// The folder in which the runner runs, from the checkout's top: empty, or with a slash at its end.
    pub root: String,
}

/// A request to run some tests of one suite, with all that a test runner needs to do so.
pub(crate) struct SuiteRequest<'a> {
    pub executor: &'a CommandExecutor<'a>,
    pub listing: &'a FileListing,
    pub cache: &'a VerificationCache,
    /// The suite's folder, from the checkout's top.
    pub root: &'a str,
    /// The tests to run. Their paths start at `root`.
    pub tests: &'a [CodeAddress],
}

/// The result of running one test suite: how the runner's process ended, and the outcome of each test.
pub(crate) struct SuiteReport {
    /// The exit code and the output of the runner's process.
    pub ran: CommandResult,
    pub cases: Vec<TestCaseResult>,
    /// The Python files that the run has imported.
    pub loaded: Vec<PathBuf>,
    /// An imported file that lies in another worktree, which means that the run has tested the wrong code.
    pub foreign: Option<PathBuf>,
}

/// The result that a test runner reports for one test, or for a whole file or package.
#[derive(Debug)]
pub(crate) struct TestCaseResult {
    pub location: TestLocation,
    /// Each name by which a contract can select the test. `None` if the result stands for all tests in its location.
    pub names: Option<Vec<String>>,
    pub outcome: TestOutcome,
}

/// Where in the source a reported test is defined, as exactly as its runner tells. It is matched against the file that
/// a contract names for the test.
#[derive(Debug, Clone)]
pub(crate) enum TestLocation {
    /// A file, by its path from the suite's root.
    File(String),
    /// Any file directly in this folder, such as a Go package.
    Folder(String),
    /// Any file with this name before its extension, such as that of a Java class.
    Stem(String),
    /// The root file of a Rust crate, and the test's module path in that crate.
    Crate { root: String, test: String },
    /// The runner does not tell, so any file matches.
    Unknown,
}

/// How one test ended: it failed, could not be built, was skipped or passed. The worst sorts first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TestOutcome {
    /// The test failed, with this message.
    Failed(String),
    /// The test could not be built or loaded, with this message.
    Broken(String),
    Skipped,
    Passed,
}

/// The extensions of JavaScript and TypeScript files.
const SCRIPTS: [&str; 8] = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];

impl TestSuite {
    /// Returns the suite of the test file `path` in the checkout at `top`, or a message that says why it has none.
    pub fn of(path: &str, top: &Path, custom_runners: &[CustomTestRunner]) -> Result<Self, String> {
        let folders = || folders_above(path);
        let with = |name: &str| Vec::from_iter(folders().filter(|folder| top.join(folder).join(name).is_file()));
        let need = |name: &str, found: Option<&&str>| {
            found.map(|it| it.to_string()).ok_or_else(|| format!("there is no {name} above {path}"))
        };
        if let Some(index) = custom_runners.iter().position(|it| it.files.matcher()(Path::new(path))) {
            return Ok(Self { runner: TestRunner::Custom(index), root: String::new() });
        }
        let (runner, root) = match ending_of(path) {
            "py" => {
                let marked = ["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini"].map(with).concat();
                let nearest = marked.into_iter().filter(|it| !it.ends_with("tests/") && !it.ends_with("test/")).max();
                (TestRunner::Pytest, nearest.unwrap_or_default().to_owned())
            }
            "rs" => {
                let all = with("Cargo.toml");
                let is_workspace = |it: &&&str| text_of(&top.join(it).join("Cargo.toml")).contains("[workspace");
                (TestRunner::Cargo, need("Cargo.toml", all.iter().find(is_workspace).or(all.first()))?)
            }
            "go" => (TestRunner::Go, need("go.mod", with("go.mod").first())?),
            "java" | "kt" => (TestRunner::Maven, need("pom.xml", with("pom.xml").last())?),
            "cs" | "fs" | "vb" => {
                let project = folders().find(|folder| dotnet::project_in(&top.join(folder)).is_some());
                (TestRunner::Dotnet, need("project file", project.as_ref())?)
            }
            ending if SCRIPTS.contains(&ending) => {
                let all = with("package.json");
                let runner =
                    all.iter().find_map(|folder| node::runner_in(&top.join(folder)).map(|it| (it, folder.to_string())));
                runner
                    .ok_or_else(|| format!("no package.json above {path} names vitest or jest; {}", custom::REMEDY))?
            }
            _ if top.join(path).is_dir() => return Err(format!("{path} is a folder; name each file of tests")),
            _ => return Err(format!("no runner is known for {path}; {}", custom::REMEDY)),
        };
        Ok(Self { runner, root })
    }

    /// Returns the runner's name, for messages.
    pub fn name(&self, custom_runners: &[CustomTestRunner]) -> String {
        self.custom(custom_runners).map_or(self.runner.to_string(), |it| it.name.clone())
    }

    /// Returns the suite's runner if that is one of the user's.
    pub fn custom<'a>(&self, custom_runners: &'a [CustomTestRunner]) -> Option<&'a CustomTestRunner> {
        if let TestRunner::Custom(index) = self.runner { custom_runners.get(index) } else { None }
    }

    /// Returns the shell command that prints the versions that the suite's tests run with.
    pub fn toolchain<'a>(&self, top: &Path, custom_runners: &'a [CustomTestRunner]) -> &'a str {
        match self.runner {
            TestRunner::Cargo => "rustc -vV",
            TestRunner::Go => "go env GOVERSION GOOS GOARCH GOFLAGS GOEXPERIMENT CGO_ENABLED",
            TestRunner::Vitest | TestRunner::Jest => "node --version",
            TestRunner::Maven if maven::has_wrapper(&top.join(&self.root)) => "./mvnw -B --version",
            TestRunner::Maven => "mvn -B --version",
            TestRunner::Dotnet => "DOTNET_NOLOGO=1 dotnet --version",
            TestRunner::Pytest | TestRunner::Custom(_) => self.custom(custom_runners).map_or(":", |it| &it.toolchain),
        }
    }

    /// Runs the requested tests. Returns `None` if pytest has no interpreter, or the custom runner is unknown.
    pub fn run(
        &self,
        request: &SuiteRequest<'_>,
        python: Option<&PythonInterpreter>,
        custom_runners: &[CustomTestRunner],
    ) -> Result<Option<SuiteReport>> {
        Ok(match self.runner {
            TestRunner::Pytest => python.map(|python| pytest::run(request, python)).transpose()?,
            TestRunner::Cargo => Some(cargo::run(request)?),
            TestRunner::Go => Some(go::run(request)?),
            TestRunner::Vitest | TestRunner::Jest => Some(node::run(request, self.runner)?),
            TestRunner::Maven => Some(maven::run(request)?),
            TestRunner::Dotnet => Some(dotnet::run(request)?),
            TestRunner::Custom(_) => self.custom(custom_runners).map(|it| it.run(request)).transpose()?,
        })
    }
}

impl TestRunner {
    /// Returns the extensions of the files that the runner compiles, in which comments and layout do not count.
    pub fn sources(self) -> &'static [&'static str] {
        match self {
            Self::Cargo => &["rs"],
            Self::Go => &["go"],
            Self::Vitest | Self::Jest => &SCRIPTS,
            Self::Maven => &["java"],
            Self::Dotnet => &["cs"],
            Self::Pytest | Self::Custom(_) => &[],
        }
    }

    /// Returns the prefixes of the environment variables that affect the runner.
    pub fn variables(self) -> &'static [&'static str] {
        match self {
            Self::Pytest => &["PYTHON", "PYTEST_"],
            Self::Cargo => &["RUSTFLAGS", "RUST_TEST", "RUST_MIN", "CARGO_BUILD_", "CARGO_PROFILE_", "CARGO_ENCODED_"],
            Self::Go => &["GODEBUG", "CGO_"],
            Self::Vitest | Self::Jest => &["NODE_OPTIONS", "NODE_ENV", "NODE_PATH", "VITE_"],
            Self::Maven => &["MAVEN_OPTS", "MAVEN_ARGS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"],
            Self::Dotnet => &["DOTNET_SYSTEM_", "DOTNET_ENVIRONMENT", "ASPNETCORE_"],
            Self::Custom(_) => &[],
        }
    }

    /// Returns the part of a test's name that must stand in the test's file. It is `Some` only for a runner that would
    /// otherwise take a test of the same name in another file for it.
    pub fn required_word_of(self, name: &str) -> Option<&str> {
        match self {
            Self::Go => name.split('/').next(),
            Self::Custom(_) => {
                name.rsplit("::").next()?.rsplit(" > ").next().filter(|it| !it.contains(['.', '#', '[', '(']))
            }
            _ => None,
        }
    }

    /// Returns whether the runner takes a file that is older than its last build for unchanged.
    pub fn trusts_times(self) -> bool {
        matches!(self, Self::Cargo | Self::Maven | Self::Dotnet | Self::Custom(_))
    }
}

impl SuiteRequest<'_> {
    fn folder(&self) -> PathBuf {
        self.executor.top().join(self.root)
    }

    fn run(&self, script: &str) -> Result<CommandResult> {
        self.executor.run_tests(script, self.root)
    }

    /// Returns the tests' names, or `None` if one of the tests is a whole file.
    fn names(&self) -> Option<Vec<&str>> {
        self.tests.iter().map(|test| Some(test.name.as_str()).filter(|name| !name.is_empty())).collect()
    }
}

impl SuiteReport {
    fn of(ran: CommandResult, cases: Vec<TestCaseResult>) -> Self {
        Self { ran, cases, loaded: Vec::new(), foreign: None }
    }

    /// Returns the worst outcome of the cases that `test` selects, or `None` if it selects none.
    pub fn outcome(&self, test: &CodeAddress) -> Option<&TestOutcome> {
        let is_named = |names: &Vec<String>| test.name.is_empty() || names.contains(&test.name);
        let selected = self
            .cases
            .iter()
            .filter(|it| it.location.matches_file(&test.path) && it.names.as_ref().is_none_or(is_named));
        selected.map(|case| &case.outcome).min()
    }

    /// Returns whether the run has no exit code, or has failed without a case that says why. Then no pass in it counts.
    pub fn has_unexplained_failure(&self) -> bool {
        let explains = |case: &TestCaseResult| matches!(case.outcome, TestOutcome::Failed(_) | TestOutcome::Broken(_));
        self.ran.exit_code.is_none() || (!self.ran.passed() && !self.cases.iter().any(explains))
    }
}

impl TestCaseResult {
    /// Makes the result of the test whose groups and own name are `parts`. Any run of consecutive parts selects the
    /// test, joined by any of `separators`.
    fn named(location: TestLocation, parts: &[&str], separators: &[&str], outcome: TestOutcome) -> Self {
        let runs = (0..parts.len()).flat_map(|first| (first..parts.len()).map(move |last| &parts[first..=last]));
        Self {
            location,
            names: Some(runs.flat_map(|run| separators.iter().map(|separator| run.join(separator))).collect()),
            outcome,
        }
    }
}

impl TestLocation {
    /// Returns whether a test in this location can be one of the file `path`.
    fn matches_file(&self, path: &str) -> bool {
        match self {
            Self::File(file) => file == path,
            Self::Folder(folder) => Path::new(path).parent() == Some(Path::new(folder)),
            Self::Stem(stem) => Path::new(path).file_stem().is_some_and(|it| it == stem.as_str()),
            Self::Crate { root, test } => cargo::is_in(root, test, path),
            Self::Unknown => true,
        }
    }
}

/// Returns the folders that `path` lies in, each with its closing slash: the nearest first, and the empty top last.
pub(crate) fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').filter_map(|(at, _)| path.get(..=at)).chain([""])
}

/// Returns the extension of `path` without its dot, or an empty text.
pub(crate) fn ending_of(path: &str) -> &str {
    Path::new(path).extension().and_then(|it| it.to_str()).unwrap_or_default()
}

/// Returns the file's text, which is empty if the file cannot be read.
fn text_of(file: &Path) -> String {
    fs::read_text(file).unwrap_or_default()
}
