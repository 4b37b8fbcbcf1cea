//! Where a repository's API is, and the rule that a token never travels unencrypted.

use lazy_regex::{regex_captures, regex_is_match};
use sys::{Error, ErrorCode, Result};

/// The place of one repository on a git host: the host, the root of its API, and the repository's name there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RepositoryAddress {
    /// The host for which a token is looked up, with its port if the URL of its website has one.
    pub host: String,
    /// The root URL of the API, without a final slash.
    pub api: String,
    /// The repository's path on the host, such as `owner/name`.
    pub name: String,
}

/// Returns the scheme and the host of the website that belongs to a git URL, or `None` for a local path. The website of
/// a host that git reaches by SSH is taken to use HTTPS.
pub(crate) fn scheme_and_host_of(url: &str) -> Option<(&str, &str)> {
    match regex_captures!(r"^(?:(https?)://([^/]+)/|(?:(?:ssh|git)://)?(?:[^@/]+@)?([^/:]+)[:/][^/])", url)? {
        (_, "", "", host) => Some(("https", host)),
        (_, scheme, host, _) => Some((scheme, host)),
    }
}

/// Fails unless the API at the URL `api` uses HTTPS or is on this machine.
pub(crate) fn require_private_connection(api: &str) -> Result<()> {
    if regex_is_match!(r"^(https://|http://(localhost|127(\.[0-9]+){3}|\[::1\])(:[0-9]+)?(/|$))", api) {
        return Ok(());
    }
    Err(Error::new(ErrorCode::Github, format!("{api} is not HTTPS, so a token would travel in the clear"))
        .hint("name the API's HTTPS address: lyx config github --set api=URL"))
}
