//! The secret that lets lyx use a git host.

use sys::{Error, ErrorCode, Result};

/// An access token for a git host, with the place where it was found.
///
/// It has no `Debug` and no `Display`, so that it cannot slip into a message.
#[derive(Clone)]
pub struct Token {
    secret: String,
    /// The variable or the command that gave the token, as a message names it.
    pub source: &'static str,
}

impl Token {
    /// Returns the token in `text`, without the white space around it. Fails unless that is one word of printable
    /// ASCII.
    pub(crate) fn parse(text: &str, source: &'static str) -> Result<Self> {
        let secret = text.trim().to_owned();
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(
                Error::new(ErrorCode::Github, format!("{source} holds no token")).hint("set it to the token alone")
            );
        }
        Ok(Self { secret, source })
    }

    /// Returns the token's text, which must go only to its host.
    pub fn secret(&self) -> &str {
        &self.secret
    }
}
