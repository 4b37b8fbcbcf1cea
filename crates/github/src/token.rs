use std::time::Duration;

use sys::{Error, ErrorCode, Machine, Result, process};

const GH_PATIENCE: Duration = Duration::from_secs(20);

/// It has no `Debug` and no `Display`, so that it cannot slip into a message.
#[derive(Clone)]
pub struct Token {
    secret: String,
    /// Where it was found.
    pub source: &'static str,
}

impl Token {
    /// As `gh` would for this host: from its variables, or else from its login. Only then, and never on github.com,
    /// from the variables for the other kind of host.
    pub fn find(machine: &Machine, host: &str) -> Result<Self> {
        let is_cloud = host == "github.com" || host.ends_with(".ghe.com");
        let from_variables = |of_a_server: bool| {
            let mut names =
                process::GITHUB_TOKEN_VARIABLES.into_iter().filter(|name| name.contains("ENTERPRISE") == of_a_server);
            names.find_map(|name| Some((machine.variable(name)?.to_owned(), name)))
        };
        let found = from_variables(!is_cloud).or_else(|| Some((ask_gh(machine, host)?, "`gh auth token`")));
        let (secret, source) =
            found.or_else(|| from_variables(is_cloud).filter(|_| host != "github.com")).ok_or_else(|| {
                Error::new(ErrorCode::Github, format!("there is no token for {host}"))
                    .hint(format!("set GH_TOKEN, or: gh auth login --hostname {host}"))
            })?;
        let secret = secret.trim().to_owned();
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(
                Error::new(ErrorCode::Github, format!("{source} holds no token")).hint("set it to the token alone")
            );
        }
        Ok(Self { secret, source })
    }

    pub fn secret(&self) -> &str {
        &self.secret
    }
}

fn ask_gh(machine: &Machine, host: &str) -> Option<String> {
    let mut gh = process::trusted_command(machine.find_program("gh")?);
    let said = process::capture(gh.args(["auth", "token", "--hostname", host]), &[], GH_PATIENCE).ok()?;
    String::from_utf8(said.stdout).ok().filter(|_| said.code == 0)
}
