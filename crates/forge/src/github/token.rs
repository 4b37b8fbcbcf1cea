//! Finding the user's token for a GitHub host, in the environment or from the `gh` program.

use std::time::Duration;

use sys::{Error, ErrorCode, Machine, Result, process};

use super::address::{PUBLIC_HOST, is_cloud};
use crate::token::Token;

/// The variables that hold a token for GitHub's own services, in the order in which `gh` reads them.
const CLOUD_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
/// The same for a GitHub Enterprise Server.
const SERVER_VARIABLES: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

const GH_TIMEOUT: Duration = Duration::from_secs(20);

/// Returns the token that `gh` would use for `host`: from the variables for that kind of host (cloud or Enterprise
/// Server), or else from the login of `gh`. The last resort, for every host but github.com, is the variables for the
/// other kind.
pub(super) fn find(machine: &Machine, host: &str) -> Result<Token> {
    let is_server = !is_cloud(host);
    let from_variables = |of_a_server: bool| {
        let names = if of_a_server { SERVER_VARIABLES } else { CLOUD_VARIABLES };
        names.into_iter().find_map(|name| Some((machine.variable(name)?.to_owned(), name)))
    };
    let found = from_variables(is_server).or_else(|| Some((ask_gh(machine, host)?, "`gh auth token`")));
    let found = found.or_else(|| from_variables(!is_server).filter(|_| host != PUBLIC_HOST));
    let (text, source) = found.ok_or_else(|| {
        Error::new(ErrorCode::Github, format!("there is no token for {host}"))
            .hint(format!("set GH_TOKEN, or: gh auth login --hostname {host}"))
    })?;
    Token::parse(&text, source)
}

/// Returns what `gh auth token` prints for `host`, or `None` if `gh` is missing or fails.
fn ask_gh(machine: &Machine, host: &str) -> Option<String> {
    let mut gh = process::trusted_command(machine.find_program("gh")?);
    let output = process::capture(gh.args(["auth", "token", "--hostname", host]), &[], GH_TIMEOUT).ok()?;
    String::from_utf8(output.stdout).ok().filter(|_| output.code == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_variable_that_holds_a_token_is_withheld_from_child_processes() {
        for name in CLOUD_VARIABLES.iter().chain(&SERVER_VARIABLES) {
            assert!(process::FORGE_TOKEN_VARIABLES.contains(name), "{name}");
        }
    }
}
