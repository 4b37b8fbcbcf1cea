//! The test programs: which one runs a test, from where, and what it says of each.

mod cargo;
mod custom;
mod dotnet;
mod go;
mod junit;
mod maven;
mod node;
mod pytest;

use std::path::{Path, PathBuf};

use evidence::Ran;
use sys::{Result, fs};

pub(crate) use self::cargo::shares_its_builds;
pub use self::custom::Custom;
use crate::Address;
use crate::cache::Cache;
use crate::key::Interpreter;
use crate::survey::Survey;
use crate::yard::Yard;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Runner {
    Pytest,
    Cargo,
    Go,
    Vitest,
    Jest,
    Maven,
    Dotnet,
    /// By its place among the configured ones.
    Custom(usize),
}

/// The tests that one process runs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Suite {
    pub runner: Runner,
    /// The folder in which it runs, from the checkout's top: empty, or with a slash at its end.
    pub root: String,
}

/// One run of a suite. The tests' paths start at its root.
pub(crate) struct Order<'a> {
    pub yard: &'a Yard<'a>,
    pub survey: &'a Survey,
    pub cache: &'a Cache,
    pub root: &'a str,
    pub tests: &'a [Address],
}

pub(crate) struct Report {
    pub ran: Ran,
    pub cases: Vec<Case>,
    /// The Python files that it has imported.
    pub loaded: Vec<PathBuf>,
    /// One of them that lies in another worktree, so that it has tested the wrong code.
    pub foreign: Option<PathBuf>,
}

/// What a runner says of one test, or of a whole file.
#[derive(Debug)]
pub(crate) struct Case {
    pub place: Place,
    /// Each name that selects it; `None` if it stands for all tests in its place.
    pub names: Option<Vec<String>>,
    pub outcome: Outcome,
}

/// As near as the runner tells.
#[derive(Debug, Clone)]
pub(crate) enum Place {
    File(String),
    Folder(String),
    /// The name of a file, without its ending.
    Stem(String),
    /// The first file of a Rust crate, and a test's path in it.
    Crate {
        root: String,
        test: String,
    },
    Unknown,
}

/// The worst first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Failed(String),
    /// It could not be built or loaded.
    Broken(String),
    Skipped,
    Passed,
}

const SCRIPTS: [&str; 8] = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];

impl Suite {
    /// Or why the test at `path` has none.
    pub fn of(path: &str, top: &Path, customs: &[Custom]) -> Result<Self, String> {
        let folders = || folders_above(path);
        let with = |name: &str| Vec::from_iter(folders().filter(|folder| top.join(folder).join(name).is_file()));
        let need = |name: &str, found: Option<&&str>| {
            found.map(|it| it.to_string()).ok_or_else(|| format!("there is no {name} above {path}"))
        };
        if let Some(place) = customs.iter().position(|it| it.files.matcher()(Path::new(path))) {
            return Ok(Self { runner: Runner::Custom(place), root: String::new() });
        }
        let (runner, root) = match ending_of(path) {
            "py" => {
                let marked = ["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini"].map(with).concat();
                let nearest = marked.into_iter().filter(|it| !it.ends_with("tests/") && !it.ends_with("test/")).max();
                (Runner::Pytest, nearest.unwrap_or_default().to_owned())
            }
            "rs" => {
                let all = with("Cargo.toml");
                let is_workspace = |it: &&&str| text_of(&top.join(it).join("Cargo.toml")).contains("[workspace");
                (Runner::Cargo, need("Cargo.toml", all.iter().find(is_workspace).or(all.first()))?)
            }
            "go" => (Runner::Go, need("go.mod", with("go.mod").first())?),
            "java" | "kt" => (Runner::Maven, need("pom.xml", with("pom.xml").last())?),
            "cs" | "fs" | "vb" => {
                let project = folders().find(|folder| dotnet::project_in(&top.join(folder)).is_some());
                (Runner::Dotnet, need("project file", project.as_ref())?)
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

    pub fn name(&self, customs: &[Custom]) -> String {
        self.custom(customs).map_or(self.runner.to_string(), |it| it.name.clone())
    }

    pub fn custom<'a>(&self, customs: &'a [Custom]) -> Option<&'a Custom> {
        if let Runner::Custom(place) = self.runner { customs.get(place) } else { None }
    }

    /// The command that says which versions its tests run with.
    pub fn toolchain<'a>(&self, top: &Path, customs: &'a [Custom]) -> &'a str {
        match self.runner {
            Runner::Cargo => "rustc -vV",
            Runner::Go => "go env GOVERSION GOOS GOARCH GOFLAGS GOEXPERIMENT CGO_ENABLED",
            Runner::Vitest | Runner::Jest => "node --version",
            Runner::Maven if maven::has_wrapper(&top.join(&self.root)) => "./mvnw -B --version",
            Runner::Maven => "mvn -B --version",
            Runner::Dotnet => "DOTNET_NOLOGO=1 dotnet --version",
            Runner::Pytest | Runner::Custom(_) => self.custom(customs).map_or(":", |it| &it.toolchain),
        }
    }

    pub fn run(&self, order: &Order<'_>, python: Option<&Interpreter>, customs: &[Custom]) -> Result<Option<Report>> {
        Ok(match self.runner {
            Runner::Pytest => python.map(|python| pytest::run(order, python)).transpose()?,
            Runner::Cargo => Some(cargo::run(order)?),
            Runner::Go => Some(go::run(order)?),
            Runner::Vitest | Runner::Jest => Some(node::run(order, self.runner)?),
            Runner::Maven => Some(maven::run(order)?),
            Runner::Dotnet => Some(dotnet::run(order)?),
            Runner::Custom(_) => self.custom(customs).map(|it| it.run(order)).transpose()?,
        })
    }
}

impl Runner {
    /// The endings of the files that it compiles, in which comments and layout do not count.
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

    /// The beginnings of the variables that steer it.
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

    /// The part of a test's name that must stand in its file, where the runner would take a namesake elsewhere for it.
    pub fn word_of(self, name: &str) -> Option<&str> {
        match self {
            Self::Go => name.split('/').next(),
            Self::Custom(_) => {
                name.rsplit("::").next()?.rsplit(" > ").next().filter(|it| !it.contains(['.', '#', '[', '(']))
            }
            _ => None,
        }
    }

    /// Whether it takes a file that is older than its last build for unchanged.
    pub fn trusts_times(self) -> bool {
        matches!(self, Self::Cargo | Self::Maven | Self::Dotnet | Self::Custom(_))
    }
}

impl Order<'_> {
    fn folder(&self) -> PathBuf {
        self.yard.top().join(self.root)
    }

    fn run(&self, script: &str) -> Result<Ran> {
        self.yard.run_tests(script, self.root)
    }

    /// The tests' names, unless one of them means a whole file.
    fn names(&self) -> Option<Vec<&str>> {
        self.tests.iter().map(|test| Some(test.name.as_str()).filter(|name| !name.is_empty())).collect()
    }
}

impl Report {
    fn of(ran: Ran, cases: Vec<Case>) -> Self {
        Self { ran, cases, loaded: Vec::new(), foreign: None }
    }

    /// The worst that has become of the cases that `test` selects; `None` if it selects none.
    pub fn outcome(&self, test: &Address) -> Option<&Outcome> {
        let is_named = |names: &Vec<String>| test.name.is_empty() || names.contains(&test.name);
        let selected =
            self.cases.iter().filter(|it| it.place.holds(&test.path) && it.names.as_ref().is_none_or(is_named));
        selected.map(|case| &case.outcome).min()
    }

    /// Whether it has ended badly, and no case says why. Then no pass in it counts.
    pub fn is_void(&self) -> bool {
        let explains = |case: &Case| matches!(case.outcome, Outcome::Failed(_) | Outcome::Broken(_));
        self.ran.exit_code.is_none() || (!self.ran.passed() && !self.cases.iter().any(explains))
    }
}

impl Case {
    /// Of the test whose groups and own name are `parts`. Any run of those selects it, with any of the `joints`.
    fn named(place: Place, parts: &[&str], joints: &[&str], outcome: Outcome) -> Self {
        let runs = (0..parts.len()).flat_map(|first| (first..parts.len()).map(move |last| &parts[first..=last]));
        Self { place, names: Some(runs.flat_map(|run| joints.iter().map(|joint| run.join(joint))).collect()), outcome }
    }
}

impl Place {
    fn holds(&self, path: &str) -> bool {
        match self {
            Self::File(file) => file == path,
            Self::Folder(folder) => Path::new(path).parent() == Some(Path::new(folder)),
            Self::Stem(stem) => Path::new(path).file_stem().is_some_and(|it| it == stem.as_str()),
            Self::Crate { root, test } => cargo::is_in(root, test, path),
            Self::Unknown => true,
        }
    }
}

/// Each with its slash, the nearest first and the empty top last.
pub(crate) fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').filter_map(|(at, _)| path.get(..=at)).chain([""])
}

pub(crate) fn ending_of(path: &str) -> &str {
    Path::new(path).extension().and_then(|it| it.to_str()).unwrap_or_default()
}

fn text_of(file: &Path) -> String {
    fs::read_text(file).unwrap_or_default()
}
