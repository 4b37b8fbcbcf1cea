//! Parsing the addresses of remotes, and keeping the credentials in them out of files and messages.

use std::fmt;
use std::path::Path;

use sys::{Error, ErrorCode, Result};

/// The address of a git remote, which is a URL, `host:path` or a local path. It is displayed without any credentials
/// that it contains.
#[derive(Clone)]
pub struct RemoteUrl {
    /// The address without credentials.
    plain: String,
    /// The address as it was typed, if that held credentials.
    pub(crate) secret: Option<String>,
}

impl RemoteUrl {
    /// Parses an address as `git clone` takes it. A relative local path starts at `folder`.
    pub fn parse(typed: &str, folder: &Path) -> Result<Self> {
        let typed = typed.trim();
        if typed.is_empty() || typed.starts_with('-') || typed.contains(char::is_control) {
            let message = format!("`{}` is not the address of a repository", without_secrets(typed));
            return Err(Error::new(ErrorCode::BadInput, message).hint("give a URL or a path, as for `git clone`"));
        }
        // As for git, a colon before any slash makes it `host:path` or a URL.
        if !typed.split('/').next().is_some_and(|start| start.contains(':')) {
            let path = folder.join(typed);
            return Ok(Self {
                plain: path.canonicalize().unwrap_or(path).to_string_lossy().into_owned(),
                secret: None,
            });
        }
        let plain = without_secrets(typed);
        Ok(Self { secret: (plain != typed).then(|| typed.to_owned()), plain })
    }

    /// Returns the address without credentials.
    pub fn as_str(&self) -> &str {
        &self.plain
    }

    /// Returns whether the address was typed with credentials.
    pub fn has_secret(&self) -> bool {
        self.secret.is_some()
    }

    /// Returns the name of the folder that `git clone` would make for this address.
    pub fn name(&self) -> &str {
        let path = self.plain.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
        path.rsplit(['/', ':']).next().unwrap_or(path)
    }
}

impl fmt::Display for RemoteUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.plain)
    }
}

/// Returns `text` without the credentials of any URL in it. The user name stays only in an ssh URL, where it is needed
/// and no secret.
pub fn without_secrets(text: &str) -> String {
    let mut parts = text.split("://");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_ssh = plain.ends_with("ssh");
        let authority = part.split(|letter: char| letter == '/' || letter.is_whitespace()).next().unwrap_or(part);
        plain.push_str("://");
        let credentials = authority.rsplit_once('@').map(|(credentials, _)| credentials);
        if let Some(user) = credentials.filter(|_| is_ssh).and_then(|credentials| credentials.split(':').next()) {
            plain.extend([user, "@"]);
        }
        let rest = credentials.and_then(|credentials| part.get(credentials.len() + 1..)).unwrap_or(part);
        let (address, after) = rest.split_at(rest.find([' ', '\n', '\'', '"', '`']).unwrap_or(rest.len()));
        // Some hosts take a token in the query.
        let is_http = plain.ends_with("http://") || plain.ends_with("https://");
        plain.extend([address.split_once('?').filter(|_| is_http).map_or(address, |(address, _)| address), after]);
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_shows_without_its_credentials() {
        for (typed, plain, name) in [
            ("https://me:p@ss=@example.com/a/b.git", "https://example.com/a/b.git", "b"),
            ("https://token@example.com:8443/a@b/", "https://example.com:8443/a@b/", "a@b"),
            ("ssh://git:secret@example.com/b", "ssh://git@example.com/b", "b"),
            ("https://example.com/b.git?token=secret", "https://example.com/b.git", "b"),
            ("git@example.com:b.git", "git@example.com:b.git", "b"),
            ("near/by/.git", "/nowhere/near/by/.git", "by"),
        ] {
            let url = RemoteUrl::parse(typed, Path::new("/nowhere")).unwrap();
            assert_eq!((url.as_str(), url.name()), (plain, name));
        }
        assert!(RemoteUrl::parse("--upload-pack=x", Path::new("/")).is_err());
        assert_eq!(without_secrets("at 'http://a:b@c/' and http://d@e"), "at 'http://c/' and http://e");
    }

    #[test]
    fn fuzz_urls() {
        fuzz::text(&["https://me:secret@example.com:8/a/b.git", "git@example.com:a/b.git", "../a"], |it| {
            (RemoteUrl::parse(it, Path::new("/p")).map(|url| url.name().to_owned()), without_secrets(it))
        });
    }
}
