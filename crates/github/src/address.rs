use lazy_regex::{regex_captures, regex_is_match};
use sys::{Error, ErrorCode, Result};

/// Their servers must not be sent a token for GitHub.
const OTHER_FORGES: [&str; 5] = ["gitlab.com", "bitbucket.org", "codeberg.org", "dev.azure.com", "git.sr.ht"];

/// A repository on GitHub, or on a GitHub Enterprise.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// As `gh` knows it, so with its port.
    pub host: String,
    /// The root of the REST API.
    pub api: String,
    /// `owner/name`.
    pub name: String,
}

impl Address {
    /// The repository that git reaches at `url`. `api` overrides the usual root for its host.
    pub fn of_remote(url: &str, api: Option<&str>) -> Result<Self> {
        let named = regex_captures!(r"[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", url).map(|(_, name)| name);
        let site =
            match regex_captures!(r"^(?:(https?)://([^/]+)/|(?:(?:ssh|git)://)?(?:[^@/]+@)?([^/:]+)[:/][^/])", url) {
                Some((_, "", "", host)) => Some(("https", host)),
                Some((_, scheme, host, _)) => Some((scheme, host)),
                None => api.map(|_| ("https", "")),
            };
        match named.zip(site).filter(|(_, (_, host))| api.is_some() || !OTHER_FORGES.contains(host)) {
            Some((name, (scheme, host))) => Self::at(scheme, host, name, api),
            None => Err(Error::new(ErrorCode::Github, format!("{url} is not the address of a repository on GitHub"))
                .hint("to leave the change on a branch for you to push: --land handoff")),
        }
    }

    /// The repository and the number in the URL of an issue.
    pub fn of_issue(url: &str, api: Option<&str>) -> Result<(Self, u64)> {
        let parts = regex_captures!(r"^(https?)://([^/@]+)/([\w.-]+/[\w.-]+)/issues/([0-9]+)/?(?:[?#].*)?$", url);
        let parts = parts.and_then(|(_, scheme, host, name, number)| Some((scheme, host, name, number.parse().ok()?)));
        let (scheme, host, name, number) = parts.ok_or_else(|| {
            Error::new(ErrorCode::BadInput, "that URL is not one of an issue on GitHub")
                .hint("give https://HOST/OWNER/REPOSITORY/issues/NUMBER, or save the text to a file")
        })?;
        Ok((Self::at(scheme, host, name, api)?, number))
    }

    fn at(scheme: &str, host: &str, name: &str, api: Option<&str>) -> Result<Self> {
        let host = host.to_lowercase();
        let (host, usual) = match host.as_str() {
            "github.com" | "www.github.com" | "ssh.github.com" => ("github.com", "https://api.github.com".to_owned()),
            host if host.ends_with(".ghe.com") => (host, format!("https://api.{host}")),
            host => (host, format!("{scheme}://{host}/api/v3")),
        };
        let api = api.map_or(usual, |api| api.trim_end_matches('/').to_owned());
        if !regex_is_match!(r"^(https://|http://(localhost|127(\.[0-9]+){3}|\[::1\])(:[0-9]+)?(/|$))", &api) {
            return Err(Error::new(
                ErrorCode::Github,
                format!("{api} is not HTTPS, so a token would travel in the clear"),
            )
            .hint("name the API's HTTPS address: lyx config github --set api=URL"));
        }
        let host = if api == "https://api.github.com" { "github.com" } else { host };
        Ok(Self { host: host.to_owned(), api, name: name.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_remote_leads_to_its_api() {
        for (url, api) in [
            ("https://github.com/acme/app.git", "https://api.github.com"),
            ("git@github.com:acme/app.git", "https://api.github.com"),
            ("ssh://git@ssh.github.com:443/acme/app", "https://api.github.com"),
            ("git@acme.ghe.com:acme/app", "https://api.acme.ghe.com"),
            ("https://git.example.com:8443/acme/app/", "https://git.example.com:8443/api/v3"),
            ("ssh://git@git.example.com:2222/acme/app.git", "https://git.example.com/api/v3"),
            ("http://127.0.0.1:9/acme/app.git", "http://127.0.0.1:9/api/v3"),
        ] {
            let address = Address::of_remote(url, None).unwrap();
            assert_eq!((address.api.as_str(), address.name.as_str()), (api, "acme/app"), "{url}");
        }
        assert_eq!(
            Address::of_remote("git@work:acme/app", Some("https://api.github.com/")).unwrap().host,
            "github.com"
        );
    }

    #[test]
    fn no_token_goes_to_another_forge_or_in_the_clear() {
        for url in [
            "git@gitlab.com:acme/app.git",
            "http://example.com/acme/app",
            "http://127.0.0.1.example.com/a/b",
            "/srv/acme/app",
        ] {
            assert!(Address::of_remote(url, None).is_err(), "{url}");
        }
    }

    #[test]
    fn fuzz_addresses() {
        let samples = ["git@github.com:a/b.git", "ssh://git@a.ghe.com:22/b/c", "https://a.example:8/b/c/issues/12#d"];
        fuzz::text(&samples, |it| (Address::of_remote(it, None), Address::of_issue(it, Some(it))));
    }
}
