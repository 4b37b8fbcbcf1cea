//! Signing a text with the key that signs the user's commits, and verifying such a signature against the keys that git
//! trusts.

use sys::Result;

use crate::Git;

/// A text whose signature git has verified against a trusted key, with the name of its signer.
#[derive(Debug, PartialEq, Eq)]
pub struct VerifiedText {
    pub text: String,
    /// An SSH key's principal, or a GnuPG key's user id.
    pub signer: String,
}

impl Git {
    /// Signs `text`, and returns a signed commit object that has it as its message. The repository does not keep the
    /// object.
    pub fn sign(&self, text: &str) -> Result<String> {
        self.with_temporary_objects(|git| {
            let call = git.call(["commit-tree", "--gpg-sign", &git.call(["mktree"]).line()?]);
            let commit = call.envs(git.missing_identity()?).input(text).line()?;
            Ok(String::from_utf8_lossy(&git.call(["cat-file", "commit", &commit]).bytes()?).into_owned())
        })
    }

    /// Verifies an object that [`Git::sign`] made, and returns its text and signer. Returns `None` if the signature is
    /// bad, or its key is not trusted here.
    pub fn verify(&self, object: &str) -> Result<Option<VerifiedText>> {
        self.with_temporary_objects(|git| {
            let stored =
                git.call(["hash-object", "-t", "commit", "-w", "--stdin"]).input(object).expecting(&[0, 128])?;
            let commit = String::from_utf8_lossy(&stored.stdout).trim().to_owned();
            let show = git.call(["log", "-1", "--no-show-signature", "--format=%G?%n%GS%n%B", &commit, "--"]);
            let shown = String::from_utf8_lossy(&show.expecting(&[0, 128])?.stdout).into_owned();
            let parts = shown.strip_prefix("G\n").and_then(|rest| rest.split_once('\n'));
            Ok(parts.map(|(signer, text)| VerifiedText { text: text.trim_end().to_owned(), signer: signer.to_owned() }))
        })
    }
}
