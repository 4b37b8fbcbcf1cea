//! Issues of the project's git host as tasks, and trying the token for that host.

use board::EntryText;
use fabric::FolderContext;
use github::{Address, Issue, Repository, Token};
use loom::remote_of;
use settings::config::Config;
use sys::{Machine, Result};
use task::Task;

/// The intent that the issue at `url` gives. A task that was made from it keeps its own, whatever was edited since.
pub fn intent_of_issue(machine: &Machine, place: &FolderContext, url: &str) -> Result<String> {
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
pub fn issues(machine: &Machine, place: &FolderContext, labels: &[String]) -> Result<Vec<EntryText>> {
    let (_, address) = remote_of(machine, place, &Config::load(place.hub.as_ref())?)?;
    let task = |issue: Issue| EntryText {
        fields: [("issue".to_owned(), issue.html_url.clone())].into(),
        ..EntryText::from_plain_text(&words_of(&issue, &issue.html_url))
    };
    Ok(Repository::new(&address, Token::find(machine, &address.host).ok())
        .issues(labels)?
        .into_iter()
        .map(task)
        .collect())
}

/// Tries the token as `--land pr` would, and says where it is from.
pub fn try_token(machine: &Machine, place: &FolderContext, config: &Config) -> Result<String> {
    let (_, address) = remote_of(machine, place, config)?;
    let token = Token::find(machine, &address.host)?;
    let source = token.source;
    Ok(format!("the token from {source} may push to {}", Repository::new(&address, Some(token)).require_push()?))
}

/// The host of the project's remote, if that may be a GitHub.
pub fn host(machine: &Machine, place: &FolderContext, config: &Config) -> Option<String> {
    remote_of(machine, place, config).ok().map(|(_, address)| address.host)
}

fn words_of(issue: &Issue, url: &str) -> String {
    let parts = [issue.title.trim(), issue.body.as_deref().unwrap_or_default().trim(), url];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n").replace(['\r', '\0'], "")
}
