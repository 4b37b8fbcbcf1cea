//! What each kind of git host tells the registry about itself.

use sys::{Machine, Result};

use crate::address::RepositoryAddress;
use crate::api::Forge;
use crate::cache::ResponseCache;
use crate::token::Token;

/// The description of one kind of git host, such as GitHub: how its URLs are recognised and read, where its token comes
/// from, and how to connect to it.
pub(crate) struct ForgeDescriptor {
    /// Returns whether a host, given in lower case, is known to be of this kind.
    pub recognises_host: fn(host: &str) -> bool,
    /// The host of the kind's own public service. It may be given a token even if the project is not there.
    pub public_host: &'static str,
    /// The environment variable that names the root of the project's API, where no setting does.
    pub api_variable: &'static str,
    /// The name of the folder, in a task's scratch folder, in which responses are cached.
    pub cache_folder: &'static str,
    /// Returns the repository that git reaches at `url`. `api` overrides the usual root of the host's API.
    pub parse_remote_url: fn(url: &str, api: Option<&str>) -> Result<RepositoryAddress>,
    /// Returns the repository and the issue's number in the URL of an issue's web page.
    pub parse_issue_url: fn(url: &str) -> Result<(RepositoryAddress, u64)>,
    /// Returns the user's token for a host, or an error that says how to provide one.
    pub find_token: fn(&Machine, host: &str) -> Result<Token>,
    /// Returns the API of a repository, without making a request.
    pub connect: Connect,
}

/// A function that returns the API of a repository, given its address, the user's token and a cache for responses.
type Connect = fn(&RepositoryAddress, Option<Token>, Option<ResponseCache>) -> Box<dyn Forge>;
