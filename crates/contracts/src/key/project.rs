//! The key of tests that can reach the whole project.

use std::collections::BTreeSet;
use std::path::PathBuf;

use lazy_regex::{regex, regex_is_match};
use serde::{Deserialize, Serialize};
use sys::text::{digest, last_lines, sha256};
use sys::{Code, Error, Result};

use super::environment::ANY;
use super::{Cover, Site};
use crate::runner::{Suite, ending_of};
use crate::survey::Entry;

/// A source file without its comments and layout.
#[derive(Serialize, Deserialize)]
struct Source {
    hash: String,
    /// The words that could name a variable of the environment.
    variables: BTreeSet<String>,
    /// Whether it seems to read another source as text.
    reads_source: bool,
}

pub(super) fn cover(site: &mut Site<'_>, suite: &Suite) -> Result<Cover> {
    let custom = suite.custom(&site.settings.runners);
    let is_source = |name: &str| {
        let is_sample = regex_is_match!(r"(^|/)(testdata|_*fixtures?_*|_*snapshots_*|resources|tests/ui)/", name);
        !is_sample
            && (suite.runner.sources().contains(&ending_of(name)) || (custom.is_some() && symbols::has_symbols(name)))
    };
    let mut files = Vec::new();
    for (name, entry) in &site.survey.0 {
        let source = if is_source(name) || custom.is_some() { Source::of(site, name, entry)? } else { None };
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
        site.environment(
            suite.runner,
            sources().flat_map(|(_, source)| &source.variables).chain(&site.expanded_variables()).map(String::as_str),
        ),
        toolchain(site, suite)?,
        custom.map_or(suite.runner.to_string(), |it| it.command.clone()),
    ];
    let named = Vec::from_iter(site.survey.files().flat_map(|(name, entry)| paths_named_in(name, entry)));
    Ok(Cover {
        digest: digest(parts.into_iter().chain([site.elsewhere(named)?])),
        code: None,
        has_data: true,
        extent: reader
            .map_or("the project".to_owned(), |name| format!("the project with its comments: {name} reads a source")),
    })
}

impl Source {
    /// `None` if it is no text.
    fn of(site: &Site<'_>, name: &str, entry: &Entry) -> Result<Option<Self>> {
        let Some(text) = entry.text() else { return Ok(None) };
        let ending = ending_of(name);
        let raw = sha256(&text);
        let cached = ["source", env!("CARGO_PKG_VERSION"), ending, &raw];
        if let Some(known) = site.cache.get(&cached) {
            return Ok(Some(known));
        }
        let essence = symbols::essence(name, &text).unwrap_or(text);
        let tokens = essence.replace(['"', '\n'], "");
        let reads_any =
            regex_is_match!(r"env::vars|Environ\(\)|getenv\(\)|GetEnvironmentVariables|process\.env(\[\w|\))", &tokens);
        let variables = regex!(r#"\b[A-Z][A-Z0-9_]+\b|\\"\w+\\?""#)
            .find_iter(&essence)
            .map(|it| it.as_str().replace(['\\', '"'], ""))
            .chain(reads_any.then(|| ANY.to_owned()))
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
        site.cache.put(&cached, &source).map(|()| Some(source))
    }
}

/// Without the paths in what it says, which differ between machines.
fn toolchain(site: &Site<'_>, suite: &Suite) -> Result<String> {
    let command = suite.toolchain(site.yard.top(), &site.settings.runners);
    let ran = site.yard.ask(command, &suite.root)?;
    if !ran.passed() {
        return Err(Error::new(Code::MissingProgram, format!("`{command}` fails: {}", last_lines(&ran.output, 2))));
    }
    let lines = ran.output.lines().filter(|line| !line.starts_with("OS name:"));
    Ok(digest(lines.flat_map(str::split_whitespace).filter(|word| !word.starts_with('/'))))
}

/// The folders from which a manifest takes packages.
fn paths_named_in(name: &str, entry: &Entry) -> Vec<PathBuf> {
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
