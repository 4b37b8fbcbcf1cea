//! Finding the project on its git host, for a pull request or for the text of an issue.

use fabric::{FolderContext, Pair, TaskOrigin};
use forge::{HostedRepository, Token};
use git::{Branch, Git, GitRemote};
use landing::PullRequestTarget;
use settings::config::{self, Config};
use sys::{Error, ErrorCode, Machine, Result};

/// What it takes to reach the project on its git host: the git remote, the hosted repository behind it, and the token
/// for both.
pub struct ForgeAccess {
    git: Git,
    remote: GitRemote,
    repository: HostedRepository,
    token: Token,
}

impl ForgeAccess {
    /// Finds the remote, the repository and the token on this machine. It makes no request to the git host.
    pub fn find(machine: &Machine, context: &FolderContext, config: &Config) -> Result<Self> {
        let git = context.git();
        let (name, repository) = pull_request_remote(machine, context, config)?;
        let token = repository.find_token(machine)?;
        let timeout = config::timing_of(context.hub.as_ref())?.timeout;
        let remote = GitRemote::named(git.clone(), &name, timeout).with_token(machine, token.secret());
        Ok(Self { git, remote, repository, token })
    }

    /// Fails unless the credentials do for pushing a branch and for opening a pull request. Returns a sentence that says
    /// where the token is from.
    pub fn require_rights(&self) -> Result<String> {
        let name = self.repository.connect(Some(self.token.clone())).require_push()?;
        landing::require_write_access(&self.remote)?;
        Ok(format!("the token from {} may push to {name}", self.token.source))
    }

    /// Returns where a new task that is to land by pull request starts: at the remote's tip of the parent, whatever the
    /// local branch holds, unless `base` names an earlier commit of it. Fails if the token may not push.
    pub fn choose_task_origin(&self, context: &FolderContext, base: Option<&str>) -> Result<TaskOrigin> {
        self.require_rights()?;
        let named = base.map(Branch::new).filter(|name| self.git.resolve(name.as_str()) == Ok(None));
        if let Some(branch) = named
            && self.remote.fetch_branch(&branch)?.is_some()
        {
            self.git.track(self.remote.name(), &branch)?;
        }
        let origin = TaskOrigin::choose(context, base)?;
        let remote = self.remote.name();
        let parent = &origin.parent;
        let local = self.git.tip(&origin.parent)?;
        let tip = self.remote.fetch_branch(parent)?.ok_or_else(|| {
            Error::new(ErrorCode::BadBase, format!("{remote} has no branch {parent} for a pull request to go to"))
                .hint(format!("git push {remote} {parent}"))
                .hint("or name another with --base BRANCH")
        })?;
        let is_published = self.git.is_ancestor(&origin.base, &tip)?;
        if !is_published {
            log::warn!("the task starts from {parent} on {remote}, without your commits that are not pushed");
        }
        let is_earlier_on_purpose = is_published && local.as_ref() != Some(&origin.base);
        Ok(if is_earlier_on_purpose { origin } else { TaskOrigin { base: tip, ..origin } })
    }

    /// Returns the place where the pull request of the task in `pair` goes.
    pub fn into_pr_target(self, pair: &Pair, config: &Config) -> Result<PullRequestTarget> {
        let branch = Branch::new(format!("{}-{}", pair.branch(), pair.id()?.get(..6).unwrap_or_default()));
        Ok(PullRequestTarget {
            forge: self.repository.connect_with_cache(self.token, &pair.scratch),
            remote: self.remote,
            branch,
            rounds: config.github.rounds,
            watch: config.github.watch,
        })
    }
}

/// Returns the name of the remote to which pull requests go, and the repository behind it.
pub fn pull_request_remote(
    machine: &Machine,
    context: &FolderContext,
    config: &Config,
) -> Result<(String, HostedRepository)> {
    let git = context.git();
    let of_the_hub = context.hub.as_ref().map(|hub| hub.warp_remote()).transpose()?.flatten();
    let name = config.github.remote.clone().or(of_the_hub).or(git.usual_remote()?).unwrap_or("origin".to_owned());
    let url = git.url_of(&name)?.ok_or_else(|| {
        Error::new(ErrorCode::Github, format!("the project has no remote named `{name}` for a pull request to go to"))
            .hint("add one, or name another: lyx config github --set remote=NAME")
    })?;
    Ok((name, HostedRepository::of_project_remote(machine, url.as_str(), config.github.api.as_deref())?))
}
