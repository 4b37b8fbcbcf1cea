//! Fetching and pushing. Nothing prompts, every wait has a limit, and every push is a compare-and-swap.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sys::{Error, ErrorCode, IoContext, Machine, Result, process};

use crate::runner::GitCommand;
use crate::{Branch, CommitId, Git, RemoteUrl};

/// The time limit for listing a remote's refs. It is short, so that a dead remote costs less time than a slow transfer
/// is allowed.
const ANSWER_LIMIT: Duration = Duration::from_secs(15);

/// The time before a remote is asked a second time whether it would take a push.
const RETRY_WAIT: Duration = Duration::from_secs(2);

/// A git credential helper that runs [`answer_with_token`] on the file `$LYX_TOKEN_FILE`.
const TOKEN_HELPER: &str = r#"!f() { [ "$1" != get ] || "$LYX_PROGRAM" internal credential <"$LYX_TOKEN_FILE"; }; f"#;

/// The `main` function of lyx's credential helper. It prints, in git's format, the token that is in the file on stdin.
pub fn answer_with_token() -> Result<()> {
    let answer = [b"username=x-access-token\npassword=", &process::read_passed_secret()?[..], b"\n"].concat();
    std::io::stdout().write_all(&answer).cannot("answer", "git")
}

/// A remote repository to fetch from and push to, with the credentials and the time limit for reaching it.
#[derive(Clone)]
pub struct GitRemote {
    /// The local repository.
    git: Git,
    /// A URL, or the name of a remote of `git`'s repository.
    address: String,
    /// The URL with its credentials, if it was given with any.
    secret: Option<String>,
    /// The token for a server that asks for a password, and the path of lyx, which gives it to git.
    token: Option<(String, PathBuf)>,
    /// The time limit for each transfer.
    limit: Duration,
}

/// A change to push to one ref of a remote, which applies only if the ref still has its expected value.
#[derive(Debug, Clone)]
pub struct RefUpdate {
    /// The ref's full name.
    pub reference: String,
    /// The commit at which the ref is expected; `None` if it must not exist.
    pub from: Option<CommitId>,
    /// The commit to move the ref to; `None` to delete it.
    pub to: Option<CommitId>,
}

impl GitRemote {
    /// Returns the remote at `url`. `limit` is the time limit for each transfer.
    pub fn at(git: Git, url: &RemoteUrl, limit: Duration) -> Self {
        Self { git, address: url.to_string(), secret: url.secret.clone(), token: None, limit }
    }

    /// Returns the remote that the repository's config calls `name`. `limit` is the time limit for each transfer.
    pub fn named(git: Git, name: &str, limit: Duration) -> Self {
        Self { git, address: name.to_owned(), secret: None, token: None, limit }
    }

    /// Returns the same remote, with git and its hooks run in another checkout of the repository. A remote whose URL is
    /// a relative path stays as it is.
    #[must_use]
    pub fn from_checkout(&self, checkout: &Path) -> Self {
        // Git takes a relative path from the checkout that it runs in.
        let url = self.git.setting(&format!("remote.{}.url", self.address)).ok().flatten();
        let is_relative = url.is_some_and(|url| !url.starts_with('/') && !url.contains(':'));
        if is_relative { self.clone() } else { Self { git: Git::at(checkout), ..self.clone() } }
    }

    /// Returns this remote, set to give `token` to a server that asks for a password. None of the user's credential
    /// helpers gets to store the token.
    #[must_use]
    pub fn with_token(self, machine: &Machine, token: &str) -> Self {
        Self { token: Some((token.to_owned(), machine.lyx.clone())), ..self }
    }

    /// Returns the remote's name, or its URL without credentials.
    pub fn name(&self) -> &str {
        &self.address
    }

    /// Asks the remote for its refs that match `patterns`. Returns their commits by their full names.
    pub fn list(&self, patterns: &[&str]) -> Result<BTreeMap<String, CommitId>> {
        // The server would send all of its refs, a pull request's too, and only git here would apply the patterns.
        let only_branches = patterns.iter().all(|pattern| pattern.starts_with("refs/heads/")).then_some("--heads");
        let call = self.call(self.git.call(["ls-remote", "--refs"]).args(only_branches).args(["--"]))?.args(patterns);
        let listing = self.finish(call.with_time_limit(self.limit.min(ANSWER_LIMIT)))?;
        let entries = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(entries.map(|(id, name)| (name.to_owned(), CommitId(id.to_owned()))).collect())
    }

    /// Fetches exactly these refspecs: no tags, no submodules, and nothing is pruned.
    pub fn fetch(&self, refspecs: &[String]) -> Result<()> {
        let only_these = ["--refmap=", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head"];
        let mut call = self.git.call(["fetch", "--quiet", "--no-prune-tags"]).args(only_these).args(["--"]);
        // Only git's words tell a missing ref from any other failure.
        call.command().env("LC_ALL", "C");
        self.finish(self.call(call)?.args(refspecs)).map(drop)
    }

    /// Fetches the remote's `reference` into the ref `local`. Returns its commit, or `None` if the remote lacks it.
    pub fn fetch_ref(&self, reference: &str, local: &str) -> Result<Option<CommitId>> {
        // Unlike a listing, a fetch asks the server for just this ref.
        match self.fetch(&[format!("+{reference}:{local}")]) {
            Err(error) if error.message.contains("couldn't find remote ref") => Ok(None),
            fetched => fetched.and_then(|()| self.git.reference(local)),
        }
    }

    /// Fetches `branch` into its remote-tracking ref. Returns its commit, or `None` if the remote lacks it.
    pub fn fetch_branch(&self, branch: &Branch) -> Result<Option<CommitId>> {
        let reference = branch.reference();
        let local = branch.on_remote(&self.address);
        let Some(there) = self.list(&[&reference])?.remove(&reference) else { return Ok(None) };
        if self.git.reference(&local)?.as_ref() == Some(&there) {
            return Ok(Some(there));
        }
        self.fetch_ref(&reference, &local)
    }

    /// Fails if the remote would refuse every push with these credentials. Nothing is sent, and no hook runs.
    pub fn require_write_access(&self) -> Result<()> {
        let dry_run = ["push", "--dry-run", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--"];
        let ask = || self.finish(self.call(self.git.call(dry_run))?.args(["HEAD:refs/lyx/write-access"])).map(drop);
        // Git fails in the same way at a refusal and at a brief outage.
        ask().or_else(|_| {
            std::thread::sleep(RETRY_WAIT);
            ask()
        })
    }

    /// Whether git pushes to this named remote over HTTP, once it has applied `pushurl` and `insteadOf`.
    pub fn is_pushed_over_http(&self) -> Result<bool> {
        Ok(self.git.call(["remote", "get-url", "--push", "--", &self.address]).line()?.starts_with("http"))
    }

    /// Returns the remote's URL as the config has it, before any `insteadOf`.
    pub fn url(&self) -> String {
        self.git.setting(&format!("remote.{}.url", self.address)).ok().flatten().unwrap_or(self.address.clone())
    }

    /// Makes all of the updates or none, and only while each ref is where its update expects it.
    pub fn push(&self, updates: &[RefUpdate]) -> Result<()> {
        let updates: Vec<&RefUpdate> = updates.iter().filter(|update| update.from != update.to).collect();
        if updates.is_empty() {
            return Ok(());
        }
        let id = |commit: &Option<CommitId>| commit.as_ref().map(ToString::to_string).unwrap_or_default();
        let leases = updates.iter().map(|it| format!("--force-with-lease={}:{}", it.reference, id(&it.from)));
        let call = self.git.call(["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"]);
        let call = call.args((updates.len() > 1).then_some("--atomic")).args(leases).args(["--"]);
        self.finish(self.call(call)?.args(updates.iter().map(|it| format!("{}:{}", id(&it.to), it.reference))))
            .map(drop)
    }

    /// Clones the remote to `folder`, which must not exist.
    pub fn clone_to(&self, folder: &Path) -> Result<Git> {
        let call = self.git.call(["clone", "--quiet", "--origin=origin", "--"]);
        self.finish(self.call(call)?.args([folder]))?;
        sys::durable::sync_file_system(folder).map(|()| Git::at(folder))
    }

    /// Adds the remote's address, credentials and time limit to a git command.
    fn call(&self, mut call: GitCommand) -> Result<GitCommand> {
        if let Some((token, lyx)) = &self.token {
            // A push runs a hook, which may print its environment.
            let command = process::withhold_forge_tokens(call.command());
            let file = process::pass_secret(command, token)?;
            command.env("LYX_TOKEN_FILE", file).env("LYX_PROGRAM", lyx);
        }
        // Through the environment, the credentials reach this command and no file.
        let rewrite = self.secret.iter().map(|secret| (format!("url.{secret}.insteadOf"), self.address.as_str()));
        let helpers = self.token.iter().flat_map(|_| ["", TOKEN_HELPER]).map(|it| ("credential.helper".to_owned(), it));
        for (index, (key, value)) in rewrite.chain(helpers).enumerate() {
            let command = call.command().env("GIT_CONFIG_COUNT", (index + 1).to_string());
            command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        Ok(call.args([&self.address]).with_time_limit(self.limit))
    }

    /// Runs the command and returns its output. A failure becomes an error about the remote, with a hint.
    fn finish(&self, call: GitCommand) -> Result<String> {
        call.line().map_err(|error| {
            // After its first line, which names a local folder, the message is git's own.
            let said = error.message.split_once('\n').map_or(error.message.as_str(), |(_, said)| said);
            let lines: Vec<&str> = said.lines().filter(|line| !line.trim().is_empty()).collect();
            let hint = if said.contains("[remote rejected]") {
                "mend what the remote reports; it must take refs below refs/lyx/"
            } else if said.contains("hash algorithm") {
                "a weft's remote must be made with: git init --bare --object-format=sha1"
            } else {
                "check the network, and that git can reach the remote without asking for a password"
            };
            Error::new(ErrorCode::Remote, format!("cannot use the remote {}:\n{}", self.address, lines.join("\n")))
                .hint(hint)
        })
    }
}

impl Git {
    /// Returns the name of the current branch's upstream remote, or else `origin`, or else the only remote.
    pub fn usual_remote(&self) -> Result<Option<String>> {
        let names = self.remotes()?;
        let branch = self.current_branch()?;
        let followed = branch.map(|branch| self.setting(&format!("branch.{branch}.remote"))).transpose()?.flatten();
        let only = names.first().filter(|_| names.len() == 1).cloned();
        Ok([followed, Some("origin".to_owned()), only].into_iter().flatten().find(|name| names.contains(name)))
    }

    /// Returns the names of the remotes that have a URL.
    pub fn remotes(&self) -> Result<Vec<String>> {
        let urls = self.settings(&[], r"^remote\..*\.url$")?.into_keys();
        Ok(urls.filter_map(|key| Some(key.strip_prefix("remote.")?.strip_suffix(".url")?.to_owned())).collect())
    }

    pub fn url_of(&self, remote: &str) -> Result<Option<RemoteUrl>> {
        self.setting(&format!("remote.{remote}.url"))?.map(|url| RemoteUrl::parse(&url, self.folder())).transpose()
    }

    /// Returns the branches of `remote` according to the remote-tracking refs. It does not contact the remote.
    pub fn branches_on(&self, remote: &str) -> Result<Vec<Branch>> {
        let names = self.references(&format!("refs/remotes/{remote}/"))?.into_iter().map(|(name, _)| name);
        Ok(names.filter(|name| name != "HEAD").map(Branch).collect())
    }

    /// Makes the local `branch` from its remote-tracking ref, with that as its upstream. Returns its commit, or `None`
    /// if there is no such ref.
    pub fn track(&self, remote: &str, branch: &Branch) -> Result<Option<CommitId>> {
        let Some(commit) = self.reference(&branch.on_remote(remote))? else { return Ok(None) };
        self.call(["branch", "--quiet", "--track", "--", &branch.0, &branch.on_remote(remote)]).run()?;
        Ok(Some(commit))
    }

    /// Returns whether `branch` on `remote` was ever seen to contain `commit`, even if its history has been rewritten
    /// since.
    pub fn was_published(&self, commit: &CommitId, remote: &str, branch: &Branch) -> Result<bool> {
        let Some(tip) = self.reference(&branch.on_remote(remote))? else { return Ok(false) };
        let fork = || self.call(["merge-base", "--fork-point", &branch.on_remote(remote), &commit.0]).optional_line();
        Ok(self.is_ancestor(commit, &tip)? || fork()?.as_ref() == Some(&commit.0))
    }
}
