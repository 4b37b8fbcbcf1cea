//! Sets of a project's paths, written in the syntax of `.gitignore`.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

/// A list of patterns that select paths of the project, written as the lines of a `.gitignore` at its top. The config
/// uses such lists to say which paths are tests, or are risky.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PathPatterns(Vec<String>);

impl PathPatterns {
    /// Parses the patterns in `items`, or returns a message that says which is invalid.
    ///
    /// Spaces and `;` separate patterns too, since a pattern that silently matched nothing would let a change pass its
    /// gate.
    pub fn new(items: &[String]) -> Result<Self, String> {
        let words = items
            .iter()
            .flat_map(|item| item.split_whitespace())
            .flat_map(|word| word.split(';'))
            .filter(|word| !word.is_empty());
        let rooted = |word: &str| word.strip_prefix("./").map_or(word.to_owned(), |rest| format!("/{rest}"));
        let patterns = Self(words.map(rooted).collect());
        if let Some(pattern) = patterns.0.iter().find(|pattern| pattern.contains('\\') || pattern.starts_with('#')) {
            return Err(format!(
                "`{pattern}` would match nothing; write / between folders, and ? for an odd character"
            ));
        }
        patterns.build().map(|_| patterns).map_err(|error| error.to_string())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns a function that takes a file's path, from the top of the project, and says whether the patterns match
    /// that file or a folder above it.
    pub fn matcher(&self) -> impl Fn(&Path) -> bool + use<> {
        let rules = self.build().unwrap_or_else(|_| Gitignore::empty());
        move |path| rules.matched_path_or_any_parents(path, false).is_ignore()
    }

    /// Returns the patterns that match none of `files`. Negated patterns are left out.
    pub(crate) fn unmatched(&self, files: &[PathBuf]) -> impl Iterator<Item = &str> {
        let is_unmatched = |pattern: &&str| {
            let matches = Self(vec![(*pattern).to_owned()]).matcher();
            !pattern.starts_with('!') && !files.iter().any(|file| matches(file) || matches(&file.join("_")))
        };
        self.0.iter().map(String::as_str).filter(is_unmatched)
    }

    fn build(&self) -> Result<Gitignore, ignore::Error> {
        let mut builder = GitignoreBuilder::new(".");
        self.0.iter().try_for_each(|pattern| builder.add_line(None, pattern).map(drop))?;
        builder.build()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_a_gitignore() {
        let matches = PathPatterns::new(&["migrations/; ./ci/**".into(), "*.{sql,tf}".into(), "!seed.sql".into()])
            .unwrap()
            .matcher();
        for (path, expected) in [
            ("app/migrations/1.py", true),
            ("ci/a/b", true),
            ("db/x.sql", true),
            ("app/ci/a", false),
            ("db/seed.sql", false),
            ("migrations.md", false),
        ] {
            assert_eq!(matches(Path::new(path)), expected, "{path}");
        }
        assert!(PathPatterns::new(&[r"db\migrations".into()]).is_err() && PathPatterns::new(&["*.{a".into()]).is_err());
    }
}
