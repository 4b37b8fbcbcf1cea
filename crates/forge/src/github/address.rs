//! Reading the URLs of GitHub's repositories and issues, and finding the API that belongs to a host.

use lazy_regex::regex_captures;
use sys::{Error, ErrorCode, Result};

use crate::address::{RepositoryAddress, scheme_and_host_of};

pub(super) const PUBLIC_HOST: &str = "github.com";
const PUBLIC_API: &str = "https://api.github.com";
/// The names under which the public host is reached.
const PUBLIC_HOST_NAMES: [&str; 3] = [PUBLIC_HOST, "www.github.com", "ssh.github.com"];
/// How the hosts of GitHub Enterprise Cloud end.
const ENTERPRISE_CLOUD_SUFFIX: &str = ".ghe.com";
/// Hosts that are known not to be a GitHub, and so must not be sent a token for GitHub.
const OTHER_FORGES: [&str; 5] = ["gitlab.com", "bitbucket.org", "codeberg.org", "dev.azure.com", "git.sr.ht"];

/// Whether GitHub itself runs `host`. An Enterprise Server cannot be told by its name.
pub(super) fn is_run_by_github(host: &str) -> bool {
    PUBLIC_HOST_NAMES.contains(&host) || host.ends_with(ENTERPRISE_CLOUD_SUFFIX)
}

/// Whether the `host` of a [`RepositoryAddress`] is github.com or an Enterprise Cloud, and not an Enterprise Server.
pub(super) fn is_cloud(host: &str) -> bool {
    host == PUBLIC_HOST || host.ends_with(ENTERPRISE_CLOUD_SUFFIX)
}

/// Returns the repository that git reaches at `url`. With `api`, which overrides the usual root of the host's API, the
/// URL may have any host or none.
pub(super) fn parse_remote_url(url: &str, api: Option<&str>) -> Result<RepositoryAddress> {
    let name = regex_captures!(r"[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", url).map(|(_, name)| name);
    let website = scheme_and_host_of(url).or(api.map(|_| ("https", "")));
    match name.zip(website).filter(|(_, (_, host))| api.is_some() || !OTHER_FORGES.contains(host)) {
        Some((name, (scheme, host))) => Ok(address_on(scheme, host, name, api)),
        None => Err(Error::new(ErrorCode::Github, format!("{url} is not the address of a repository on GitHub"))
            .hint("to leave the change on a branch for you to push: --land handoff")),
    }
}

/// Returns the repository and the issue's number in the URL of an issue's web page.
pub(super) fn parse_issue_url(url: &str) -> Result<(RepositoryAddress, u64)> {
    let parts = regex_captures!(r"^(https?)://([^/@]+)/([\w.-]+/[\w.-]+)/issues/([0-9]+)/?(?:[?#].*)?$", url);
    let parts = parts.and_then(|(_, scheme, host, name, number)| Some((scheme, host, name, number.parse().ok()?)));
    let (scheme, host, name, number) = parts.ok_or_else(|| {
        Error::new(ErrorCode::BadInput, "that URL is not one of an issue on GitHub")
            .hint("give https://HOST/OWNER/REPOSITORY/issues/NUMBER, or save the text to a file")
    })?;
    Ok((address_on(scheme, host, name, None), number))
}

/// Returns the address of the repository `name` on `host`, with the host named as `gh` names it.
fn address_on(scheme: &str, host: &str, name: &str, api: Option<&str>) -> RepositoryAddress {
    let host = host.to_lowercase();
    let (host, usual_api) = match host.as_str() {
        host if PUBLIC_HOST_NAMES.contains(&host) => (PUBLIC_HOST, PUBLIC_API.to_owned()),
        host if host.ends_with(ENTERPRISE_CLOUD_SUFFIX) => (host, format!("https://api.{host}")),
        host => (host, format!("{scheme}://{host}/api/v3")),
    };
    let api = api.map_or(usual_api, |api| api.trim_end_matches('/').to_owned());
    let host = if api == PUBLIC_API { PUBLIC_HOST } else { host };
    RepositoryAddress { host: host.to_owned(), api, name: name.to_owned() }
}
