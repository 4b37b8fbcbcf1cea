//! What is said against a pull request, by a person or by a failed check, with its key and its wording for an agent.

use std::fmt::Display;

use sys::text::shorten;

/// The most characters that a remark quotes of one comment, of a check's report, or of a check's log.
pub(crate) const QUOTE_LIMIT: usize = 8000;

/// One thing that is said against a pull request: a person's comment, or the report of a failed check.
#[derive(Debug)]
pub struct Remark {
    /// The remark's kind and id, such as `review-12`. No other remark on the pull request has the same key.
    pub key: String,
    /// The `path` or `path:line` that a comment is about.
    pub location: Option<String>,
    /// The remark as an agent is shown it.
    pub text: String,
    /// The author's login, if the author may not write to the repository. Such a remark does not count.
    pub outsider: Option<String>,
}

/// The sort of thing on a git host that a [`Remark`] comes from.
#[derive(Clone, Copy)]
pub(crate) enum RemarkKind {
    /// The summary of a review.
    Review,
    /// A comment on a line or a file.
    LineComment,
    /// A comment on the whole pull request.
    Comment,
    /// A job that has run on the commit.
    Check,
    /// A result that another service has reported for the commit.
    Status,
}

impl RemarkKind {
    /// Returns the key of the remark of this kind that the host knows by `id`. The id must hold no hyphen.
    pub fn key(self, id: impl Display) -> String {
        format!("{}-{id}", self.key_prefix())
    }

    /// Returns how the keys of this kind begin. Tasks' records store the keys, so these words must not change.
    fn key_prefix(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::LineComment => "line-comment",
            Self::Comment => "comment",
            Self::Check => "check",
            Self::Status => "status",
        }
    }
}

impl Remark {
    /// Whether the remark with this key is a person's, and not a check's.
    pub fn is_a_comment(key: &str) -> bool {
        let kinds = [RemarkKind::Review, RemarkKind::LineComment, RemarkKind::Comment];
        key.rsplit_once('-').is_some_and(|(prefix, _)| kinds.iter().any(|kind| prefix == kind.key_prefix()))
    }

    /// Returns the remark for a person's comment. `may_write` is whether the author may write to the repository.
    pub(crate) fn comment(key: String, author: String, may_write: bool, location: Option<String>, body: &str) -> Self {
        let text = format!("{author} writes on the pull request: {}", shorten(body.trim(), QUOTE_LIMIT));
        Self { key, location, text, outsider: (!may_write).then_some(author) }
    }

    /// Returns the remark for the failure of the check `name`.
    pub(crate) fn failed_check(key: String, name: &str, details: &str) -> Self {
        let text = format!("The pull request's check `{name}` has failed.\n{details}");
        Self { key, location: None, text: text.trim_end().to_owned(), outsider: None }
    }
}
