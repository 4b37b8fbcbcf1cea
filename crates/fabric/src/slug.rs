//! A task's name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sys::{Error, ErrorCode};

/// The most bytes in a slug.
const LIMIT: usize = 64;
/// The most bytes in a slug that is derived from a task's description. It leaves room for a number, and keeps paths
/// readable.
const DERIVED_LIMIT: usize = 40;

/// A task's name, such as `add-json-export`. It is validated to be safe as a folder name, in a branch name and in a
/// shell.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Slug(String);

impl Slug {
    /// Returns names for a task whose description is `intent`, best first: its opening words in ASCII, then the same
    /// with -2, -3…
    pub fn candidates(intent: &str) -> impl Iterator<Item = Self> + use<> {
        let opening = sys::text::shorten(intent.trim_start().lines().next().unwrap_or_default(), 200);
        let ascii = deunicode::deunicode_with_tofu(&opening, " ").to_lowercase().replace('\'', "");
        let mut stem = String::new();
        for word in ascii.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
            if stem.is_empty() {
                stem.extend(word.chars().take(DERIVED_LIMIT));
            } else if stem.len() + word.len() < DERIVED_LIMIT {
                stem = format!("{stem}-{word}");
            } else {
                break;
            }
        }
        if stem.is_empty() {
            stem = "task".to_owned();
        }
        (1u32..).filter_map(
            move |number| if number == 1 { stem.parse().ok() } else { format!("{stem}-{number}").parse().ok() },
        )
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Slug {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        let problem = if text.len() > LIMIT {
            format!("it is longer than {LIMIT} bytes")
        } else if !text.starts_with(|first: char| first.is_ascii_alphanumeric()) || !text.chars().all(allowed) {
            "it must start with an ASCII letter or digit, and hold only those, `-`, `_` and `.`".to_owned()
        } else if text.contains("..") || [".", ".lock", "-weft"].iter().any(|end| text.ends_with(end)) {
            "it must not hold `..`, or end in `.`, `.lock` or `-weft`".to_owned()
        } else {
            return Ok(Self(text.to_owned()));
        };
        let message = format!("`{}` cannot name a task: {problem}", sys::text::shorten(text, 80));
        Err(Error::new(ErrorCode::BadSlug, message).hint("use a name such as add-json-export"))
    }
}

impl TryFrom<String> for Slug {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_intent_in_any_script_gives_a_readable_slug() {
        for (intent, slug) in [
            ("Add JSON export", "add-json-export"),
            ("\n  Don't run `$(rm -rf /)`\nsecond line", "dont-run-rm-rf"),
            ("Добавить экспорт", "dobavit-eksport"),
            ("添加导出", "tian-jia-dao-chu"),
            ("Größe ändern", "grosse-andern"),
            ("!!! ???", "task"),
            ("Mend the weft", "mend-the-weft-2"),
            ("Make the parser of configuration files tolerate comments", "make-the-parser-of-configuration-files"),
        ] {
            assert_eq!(Slug::candidates(intent).next().unwrap().as_str(), slug);
        }
        assert_eq!(Slug::candidates(&"x".repeat(500)).nth(1).unwrap().as_str(), format!("{}-2", "x".repeat(40)));
    }

    #[test]
    fn a_slug_cannot_leave_the_hub_or_pass_for_an_option() {
        for text in ["", ".", "..", "a/b", "-f", "_board", "a..b", "a.lock", "a-weft", "é", "a b", &"a".repeat(65)] {
            assert_eq!(text.parse::<Slug>().unwrap_err().code, ErrorCode::BadSlug, "{text}");
        }
        assert!("a".repeat(64).parse::<Slug>().is_ok());
    }
}
