//! The inputs of tests that can reach the whole project, which are those of every runner but pytest.

use std::collections::BTreeSet;
use std::path::PathBuf;

use lazy_regex::{regex, regex_is_match};
use serde::{Deserialize, Serialize};
use sys::text::{digest, last_lines, sha256};
use sys::{Error, ErrorCode, Result};

use super::environment::ANY_VARIABLE;
use super::{PassKeyContext, TestInputs};
use crate::listing::ListedFile;
use crate::runner::{TestSuite, ending_of};

/// What a pass key needs to know of one source file: a hash that ignores comments and layout, the environment variables
/// that the file may read, and whether it reads other sources.
#[derive(Serialize, Deserialize)]
struct SourceFileAnalysis {
    /// The hash of the file without its comments and layout.
    hash: String,
    /// The words that could name a variable of the environment.
    variables: BTreeSet<String>,
    /// Whether the file seems to read a source as text or to use its own line numbers, so that comments count.
    reads_source: bool,
}

/// Returns the inputs of a suite: all listed files, the environment, the toolchain, the runner, and the folders outside
/// the checkout that manifests name.
pub(super) fn test_inputs(context: &mut PassKeyContext<'_>, suite: &TestSuite) -> Result<TestInputs> {
    let custom = suite.custom(&context.settings.runners);
    let is_source = |name: &str| {
        let is_sample = regex_is_match!(r"(^|/)(testdata|_*fixtures?_*|_*snapshots_*|resources|tests/ui)/", name);
        !is_sample
            && (suite.runner.sources().contains(&ending_of(name)) || (custom.is_some() && symbols::has_symbols(name)))
    };
    let mut files = Vec::new();
    for (name, entry) in &context.listing.0 {
        let source =
            if is_source(name) || custom.is_some() { SourceFileAnalysis::of(context, name, entry)? } else { None };
        files.push((name, entry, source));
    }
    let sources = || files.iter().filter_map(|(name, _, source)| Some((name, source.as_ref()?)));
    let reader =
        sources().find(|(name, source)| source.reads_source && is_source(name)).map(|(name, _)| name.to_string());
    let hashes = files.iter().flat_map(|(name, entry, source)| {
        let source = source.as_ref().filter(|_| reader.is_none() && is_source(name));
        [name.to_string(), source.map_or_else(|| entry.hash(), |it| it.hash.clone())]
    });
    let parts = [
        digest(hashes),
        context.environment(
            suite.runner,
            sources()
                .flat_map(|(_, source)| &source.variables)
                .chain(&context.expanded_variables())
                .map(String::as_str),
        ),
        toolchain(context, suite)?,
        custom.map_or(suite.runner.to_string(), |it| it.command.clone()),
    ];
    let named = Vec::from_iter(context.listing.files().flat_map(|(name, entry)| paths_named_in(name, entry)));
    Ok(TestInputs {
        digest: digest(parts.into_iter().chain([context.hash_outside_folders(named)?])),
        code: None,
        has_data: true,
        is_widened_by_plugin: false,
        extent: reader
            .map_or("the project".to_owned(), |name| format!("the project with its comments: {name} reads a source")),
    })
}

impl SourceFileAnalysis {
    /// Analyzes the file `name`, or takes the result from the cache. Returns `None` if the file is no text.
    fn of(context: &PassKeyContext<'_>, name: &str, entry: &ListedFile) -> Result<Option<Self>> {
        let Some(text) = entry.text() else { return Ok(None) };
        let ending = ending_of(name);
        let raw = sha256(&text);
        let cached = ["source", env!("CARGO_PKG_VERSION"), ending, &raw];
        if let Some(known) = context.cache.get(&cached) {
            return Ok(Some(known));
        }
        let essence = symbols::significant_tokens(name, &text).unwrap_or(text);
        let tokens = essence.replace(['"', '\n'], "");
        let reads_any =
            regex_is_match!(r"env::vars|Environ\(\)|getenv\(\)|GetEnvironmentVariables|process\.env(\[\w|\))", &tokens);
        let variables = regex!(r#"\b[A-Z][A-Z0-9_]+\b|\\"\w+\\?""#)
            .find_iter(&essence)
            .map(|it| it.as_str().replace(['\\', '"'], ""))
            .chain(reads_any.then(|| ANY_VARIABLE.to_owned()))
            .collect();
        let is_read = |line: &&str| {
            let text = line.trim_end_matches(['\\', '"']);
            line.starts_with(r#""\""#)
                && (text.ends_with(&format!(".{ending}")) || text.ends_with(&format!("\"{ending}")))
        };
        let knows_its_place = essence.contains("?raw\"") || regex_is_match!(r#"\n"(file|line)"\n"!""#, &essence);
        let reads = regex_is_match!(
            r"include_(str|bytes)|read_to_string|[rR]ead(File|All|String)|go:embed|go/parser",
            &essence
        );
        let lines = Vec::from_iter(essence.lines());
        let names_one = lines.windows(2).any(|pair| is_read(&pair[1]) && !matches!(pair[0], "\"from\"" | "\"import\""));
        let source = Self { hash: sha256(&essence), variables, reads_source: (reads && names_one) || knows_its_place };
        context.cache.put(&cached, &source).map(|()| Some(source))
    }
}

/// Returns a hash of the versions that the suite's toolchain prints. Paths are left out, since they differ between
/// machines.
fn toolchain(context: &PassKeyContext<'_>, suite: &TestSuite) -> Result<String> {
    let command = suite.toolchain(context.executor.top(), &context.settings.runners);
    let ran = context.executor.query_toolchain(command, &suite.root)?;
    if !ran.passed() {
        return Err(Error::new(
            ErrorCode::MissingProgram,
            format!("`{command}` fails: {}", last_lines(&ran.output, 2)),
        ));
    }
    let lines = ran.output.lines().filter(|line| !line.starts_with("OS name:"));
    Ok(digest(lines.flat_map(str::split_whitespace).filter(|word| !word.starts_with('/'))))
}

/// Returns the folders from which the file `name` takes packages, if it is a manifest such as `Cargo.toml`.
fn paths_named_in(name: &str, entry: &ListedFile) -> Vec<PathBuf> {
    let is_manifest = regex_is_match!(
        r"(^|/)(Cargo\.toml|\.cargo/config\.toml|go\.(mod|work)|package\.json|pom\.xml|[^/]+proj)$",
        name
    );
    let text = is_manifest.then(|| entry.text()).flatten().unwrap_or_default().replace('\\', "/");
    let paths =
        regex!(r#"(?:\.\./)+[^\s"'<>,;]*|(?:path\s*=\s*["']|=>\s*|"file:|"link:)(/[^\s"']+)"#).captures_iter(&text);
    let folder_of = |path: PathBuf| {
        if ending_of(&path.to_string_lossy()).ends_with("proj") { path.with_file_name("") } else { path }
    };
    paths
        .filter_map(|found| Some(folder_of(entry.path.with_file_name(found.get(1).or(found.get(0))?.as_str()))))
        .collect()
}
