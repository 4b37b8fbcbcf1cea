//! Finds the links, issue numbers and tracker keys in a text, such as a task's intent.

use lazy_regex::{regex, regex_is_match};
use serde::Serialize;

/// The most references that are taken from one text.
const LIMIT: usize = 50;
/// The names of standards, as in `UTF-8` or `SHA-256`. With their numbers they look like tracker keys, but are none.
const STANDARDS: &[&str] = &[
    "AES", "AGPL", "ASCII", "BASE", "BSD", "CP", "CRC", "CVE", "CWE", "ECMA", "ES", "GPL", "GPT", "HTTP", "IEC",
    "IEEE", "IPV", "ISO", "LGPL", "MD", "MPL", "PEP", "RFC", "RSA", "SHA", "TLS", "UCS", "UTC", "UTF", "X86",
];

/// A link, an issue number or a tracker key that a text mentions. Those in a task's intent are shown in its status and
/// its summary.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ExternalReference {
    pub kind: ExternalReferenceKind,
    /// The reference as it is written, without the punctuation around it.
    pub value: String,
}

/// What an [`ExternalReference`] in a text points to: an issue, a pull request, a tracker's ticket or any other web
/// page.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExternalReferenceKind {
    /// `#7`, `acme/app#7`, or a link to an issue.
    Issue,
    /// A link to a pull request or a merge request.
    PullRequest,
    /// A ticket's key, such as `PAY-12`.
    TrackerKey,
    /// Any other `http` or `https` link.
    Link,
}

/// Returns the references in `text`, each once, in the order in which they appear.
pub fn references(text: &str) -> Vec<ExternalReference> {
    // Every reference has a digit or a URL scheme. Most intents have neither, and without this shortcut every status
    // would pay for building the pattern.
    if !text.contains(|letter: char| letter.is_ascii_digit()) && !text.contains("://") {
        return Vec::new();
    }
    let pattern = regex!(
        r#"(?x-u)
        (?<link> https?:// (?: [!\#-&*-;=?-Z\\^_a-~] | \( [!\#-&*-;=?-Z^_a-~]* \) )+ )
        | (?: ^ | [\s(] ) (?<issue> (?: [\w.-]+ / [\w.-]+ )? \# [1-9][0-9]{0,6} ) \b
        | \b (?<key> (?<project> [A-Z][A-Z0-9]{1,9} ) - [1-9][0-9]{0,6} ) \b"#
    );
    let mut found = Vec::new();
    for captures in pattern.captures_iter(text) {
        let part = |name| captures.name(name).map(|part| part.as_str());
        let (kind, value) = match (part("link"), part("issue"), part("key").zip(part("project"))) {
            (Some(link), ..) => (kind_of(link), link.trim_end_matches(['.', ',', ';', ':', '!', '?', '*'])),
            (_, Some(issue), _) => (ExternalReferenceKind::Issue, issue),
            (.., Some((key, project))) if !STANDARDS.contains(&project) => (ExternalReferenceKind::TrackerKey, key),
            _ => continue,
        };
        let reference = ExternalReference { kind, value: value.to_owned() };
        if found.len() < LIMIT && !found.contains(&reference) {
            found.push(reference);
        }
    }
    found
}

fn kind_of(link: &str) -> ExternalReferenceKind {
    match link {
        _ if regex_is_match!(r"/(pull|merge_requests|pull-requests)/[0-9]", link) => ExternalReferenceKind::PullRequest,
        _ if regex_is_match!(r"/issues/[0-9]", link) => ExternalReferenceKind::Issue,
        _ => ExternalReferenceKind::Link,
    }
}

#[cfg(test)]
mod tests {
    use super::ExternalReferenceKind::*;
    use super::*;

    #[test]
    fn links_and_keys_are_found_without_their_punctuation() {
        let text = "Fix PAY-12 (#7, see acme/app#8): UTF-8, SHA-256 and &#39; stay. [It](https://example.com/a/b/pull/3), \
                    <https://example.com/A_(b)> and https://example.com/browse/OPS-1. PAY-12 again, 日本語.";
        let found: Vec<_> = references(text).into_iter().map(|it| (it.kind, it.value)).collect();
        let expected = [
            (TrackerKey, "PAY-12"),
            (Issue, "#7"),
            (Issue, "acme/app#8"),
            (PullRequest, "https://example.com/a/b/pull/3"),
            (Link, "https://example.com/A_(b)"),
            (Link, "https://example.com/browse/OPS-1"),
        ];
        assert_eq!(found, expected.map(|(kind, value)| (kind, value.to_owned())));
        for (kind, value) in expected {
            assert_eq!(references(value), [ExternalReference { kind, value: value.to_owned() }]);
        }
    }
}
