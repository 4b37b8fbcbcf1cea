//! The kinds of git host that lyx knows, the choice of one for a URL, and the rules on which host is given a token.

use std::path::Path;

use lazy_regex::regex_is_match;
use sys::{Machine, Result};

use crate::address::{RepositoryAddress, require_private_connection, scheme_and_host_of};
use crate::api::Forge;
use crate::cache::ResponseCache;
use crate::descriptor::ForgeDescriptor;
use crate::github;
use crate::token::Token;

/// Every kind of git host. The first that recognises a host is used for it.
const FORGES: &[&ForgeDescriptor] = &[&github::DESCRIPTOR];

/// The kind for a host that none recognises, since a company's own server can have any name.
const DEFAULT_FORGE: &ForgeDescriptor = &github::DESCRIPTOR;

/// A repository on a git host, known by its address and its kind of host. It makes no request itself, and
/// [`connect`](Self::connect) gives the [`Forge`] that does.
pub struct HostedRepository {
    descriptor: &'static ForgeDescriptor,
    address: RepositoryAddress,
}

impl HostedRepository {
    /// Returns the repository behind the project's remote at `url`. The root of its API is `api_setting`, or else what
    /// the host's environment variable says, or else the usual one for the host.
    pub fn of_project_remote(machine: &Machine, url: &str, api_setting: Option<&str>) -> Result<Self> {
        let api = api_setting.or(machine.variable(descriptor_for(url).api_variable));
        Self::of_remote(url, api)
    }

    /// Returns the repository that `text` names, by a git URL or as `owner/name` on the default kind's public host.
    pub fn of_url_or_name(text: &str) -> Result<Self> {
        if regex_is_match!(r"\A[\w-]+/[\w.-]+\z", text) {
            return Self::of_remote(&format!("https://{}/{text}", DEFAULT_FORGE.public_host), None);
        }
        Self::of_remote(text, None)
    }

    /// Returns the repository and the issue's number in the URL of an issue's web page.
    pub fn of_issue(url: &str) -> Result<(Self, u64)> {
        let descriptor = descriptor_for(url);
        let (address, number) = (descriptor.parse_issue_url)(url)?;
        Ok((Self::new(descriptor, address)?, number))
    }

    /// Returns the host's name, with its port if the URL of its website has one.
    pub fn host(&self) -> &str {
        &self.address.host
    }

    /// Returns the user's token for the host, or an error that says how to provide one.
    pub fn find_token(&self, machine: &Machine) -> Result<Token> {
        (self.descriptor.find_token)(machine, self.host())
    }

    /// Returns the repository's API. Without a token, only what is public can be read.
    pub fn connect(&self, token: Option<Token>) -> Box<dyn Forge> {
        (self.descriptor.connect)(&self.address, token, None)
    }

    /// Returns the repository's API for a caller that asks the same again and again. Responses are cached in a folder
    /// inside `scratch`.
    pub fn connect_with_cache(&self, token: Token, scratch: &Path) -> Box<dyn Forge> {
        let cache = ResponseCache { folder: scratch.join(self.descriptor.cache_folder) };
        (self.descriptor.connect)(&self.address, Some(token), Some(cache))
    }

    /// Returns the API of a repository that a link has led to. A link may lead anywhere, so only the kind's public host
    /// and the host of the `project` are given a token. The project's host is reached through the project's API.
    pub fn connect_from_link(self, machine: &Machine, project: Option<Self>) -> Box<dyn Forge> {
        let project = project.filter(|project| project.host() == self.host());
        let is_trusted = project.is_some() || self.host() == self.descriptor.public_host;
        let repository = match project {
            Some(Self { descriptor, address }) => {
                Self { descriptor, address: RepositoryAddress { name: self.address.name, ..address } }
            }
            None => self,
        };
        let token = is_trusted.then(|| repository.find_token(machine).ok()).flatten();
        repository.connect(token)
    }

    fn of_remote(url: &str, api: Option<&str>) -> Result<Self> {
        let descriptor = descriptor_for(url);
        Self::new(descriptor, (descriptor.parse_remote_url)(url, api)?)
    }

    /// Every address passes through here, so that no kind of host can leave out the check of its connection.
    fn new(descriptor: &'static ForgeDescriptor, address: RepositoryAddress) -> Result<Self> {
        require_private_connection(&address.api)?;
        Ok(Self { descriptor, address })
    }
}

/// Returns the kind of the host in a remote's or an issue's URL.
fn descriptor_for(url: &str) -> &'static ForgeDescriptor {
    let host = scheme_and_host_of(url).map(|(_, host)| host.to_lowercase());
    let recognised = host.and_then(|host| FORGES.iter().copied().find(|forge| (forge.recognises_host)(&host)));
    recognised.unwrap_or(DEFAULT_FORGE)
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
            let address = HostedRepository::of_remote(url, None).unwrap().address;
            assert_eq!((address.api.as_str(), address.name.as_str()), (api, "acme/app"), "{url}");
        }
        assert_eq!(
            HostedRepository::of_remote("git@work:acme/app", Some("https://api.github.com/")).unwrap().host(),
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
            assert!(HostedRepository::of_remote(url, None).is_err(), "{url}");
        }
    }

    #[test]
    fn fuzz_addresses() {
        let samples = ["git@github.com:a/b.git", "ssh://git@a.ghe.com:22/b/c", "https://a.example:8/b/c/issues/12#d"];
        fuzz::text(&samples, |it| {
            let remotes = [None, Some(it)].map(|api| HostedRepository::of_remote(it, api).is_ok());
            (remotes, HostedRepository::of_issue(it).is_ok())
        });
    }
}
