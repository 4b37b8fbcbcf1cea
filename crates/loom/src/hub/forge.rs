//! Finding the project on GitHub, for a pull request or for the text of an issue.

use board::Text;
use fabric::{Origin, Pair, Place};
use git::{Branch, Git, Remote};
use github::{Address, Issue, Repository, Token};
use landing::Forge;
use sys::{Code, Error, Machine, Result};

use crate::config::{self, Config};
use crate::run::task::Task;

/// The project's remote, and the token for it.
pub(crate) struct Access {
    git: Git,
    remote: Remote,
    api: Repository,
}

impl Access {
    /// Makes no request.
    pub fn find(machine: &Machine, place: &Place, config: &Config) -> Result<Self> {
        let git = place.git();
        let (name, address) = remote_of(machine, place, config)?;
        let token = Token::find(machine, &address.host)?;
        let timeout = config::timing_of(place.hub.as_ref())?.timeout;
        let remote = Remote::named(git.clone(), &name, timeout).with_token(token.secret());
        Ok(Self { git, remote, api: Repository::new(&address, Some(token)) })
    }

    /// Where a new task starts: at the remote's branch, whatever the local one holds.
    pub fn origin(&self, place: &Place, base: Option<&str>) -> Result<Origin> {
        self.api.require_push()?;
        let named = base.map(Branch::new).filter(|name| self.git.resolve(name.as_str()) == Ok(None));
        if let Some(branch) = named
            && self.remote.fetch_branch(&branch)?.is_some()
        {
            self.git.track(self.remote.name(), &branch)?;
        }
        let origin = Origin::choose(place, base)?;
        let remote = self.remote.name();
        let parent = &origin.parent;
        let local = self.git.tip(&origin.parent)?;
        let tip = self.remote.fetch_branch(parent)?.ok_or_else(|| {
            Error::new(Code::BadBase, format!("{remote} has no branch {parent} for a pull request to go to"))
                .hint(format!("git push {remote} {parent}"))
                .hint("or name another with --base BRANCH")
        })?;
        let is_published = self.git.is_ancestor(&origin.base, &tip)?;
        if !is_published {
            log::warn!("the task starts from {parent} on {remote}, without your commits that are not pushed");
        }
        let is_earlier_on_purpose = is_published && local.as_ref() != Some(&origin.base);
        Ok(if is_earlier_on_purpose { origin } else { Origin { base: tip, ..origin } })
    }

    pub fn into_forge(self, pair: &Pair, config: &Config) -> Result<Forge> {
        let branch = Branch::new(format!("{}-{}", pair.branch(), pair.id()?.get(..6).unwrap_or_default()));
        Ok(Forge {
            api: self.api.caching_in(pair.scratch.join("github")),
            remote: self.remote,
            branch,
            rounds: config.github.rounds,
            watch: config.github.watch,
        })
    }
}

/// The intent that the issue at `url` gives. A task that was made from it keeps its own, whatever was edited since.
pub fn intent_of_issue(machine: &Machine, place: &Place, url: &str) -> Result<String> {
    let pairs = place.hub.iter().flat_map(|hub| hub.slugs().into_iter().flatten().map(|slug| hub.pair(&slug)));
    let mut tasks = pairs.filter_map(|pair| pair.snapshot().ok()?.load::<Task>(Task::PATH).ok()?);
    if let Some(task) = tasks.find(|task| task.flags.issue.as_deref() == Some(url)) {
        return Ok(task.intent);
    }
    let config = Config::load(place.hub.as_ref())?;
    let (address, number) = Address::of_issue(url, None)?;
    let own = remote_of(machine, place, &config).ok().map(|(_, own)| own).filter(|own| own.host == address.host);
    // A link may lead anywhere, so only GitHub itself and the project's own server are given a token.
    let token =
        (own.is_some() || address.host == "github.com").then(|| Token::find(machine, &address.host).ok()).flatten();
    let address = own.map_or(address.clone(), |own| Address { name: address.name, ..own });
    let issue = Repository::new(&address, token).issue(number)?;
    Ok(words_of(&issue, url))
}

/// The project's open issues that have all of `labels`, as tasks for the board.
pub fn issues(machine: &Machine, place: &Place, labels: &[String]) -> Result<Vec<Text>> {
    let (_, address) = remote_of(machine, place, &Config::load(place.hub.as_ref())?)?;
    let task = |issue: Issue| Text {
        fields: [("issue".to_owned(), issue.html_url.clone())].into(),
        ..Text::of_words(&words_of(&issue, &issue.html_url))
    };
    Ok(Repository::new(&address, Token::find(machine, &address.host).ok())
        .issues(labels)?
        .into_iter()
        .map(task)
        .collect())
}

/// Tries the token as `--land pr` would, and says where it is from.
pub fn try_token(machine: &Machine, place: &Place, config: &Config) -> Result<String> {
    let (_, address) = remote_of(machine, place, config)?;
    let token = Token::find(machine, &address.host)?;
    let source = token.source;
    Ok(format!("the token from {source} may push to {}", Repository::new(&address, Some(token)).require_push()?))
}

/// The host of the project's remote, if that may be a GitHub.
pub fn host(machine: &Machine, place: &Place, config: &Config) -> Option<String> {
    remote_of(machine, place, config).ok().map(|(_, address)| address.host)
}

fn words_of(issue: &Issue, url: &str) -> String {
    let parts = [issue.title.trim(), issue.body.as_deref().unwrap_or_default().trim(), url];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n").replace(['\r', '\0'], "")
}

fn remote_of(machine: &Machine, place: &Place, config: &Config) -> Result<(String, Address)> {
    let git = place.git();
    let of_the_hub = place.hub.as_ref().map(|hub| hub.warp_remote()).transpose()?.flatten();
    let name = config.github.remote.clone().or(of_the_hub).or(git.usual_remote()?).unwrap_or("origin".to_owned());
    let url = git.url_of(&name)?.ok_or_else(|| {
        Error::new(Code::Github, format!("the project has no remote named `{name}` for a pull request to go to"))
            .hint("add one, or name another: lyx config github --set remote=NAME")
    })?;
    let api = config.github.api.as_deref().or(machine.variable("GITHUB_API_URL"));
    Ok((name, Address::of_remote(url.as_str(), api)?))
}
