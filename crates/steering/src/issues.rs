//! Issues of the project's git host as tasks, and trying the token for that host.

use board::EntryText;
use fabric::FolderContext;
use forge::{HostedRepository, Issue};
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
    let (linked, number) = HostedRepository::of_issue(url)?;
    let project = remote_of(machine, place, &config).ok().map(|(_, project)| project);
    let issue = linked.connect_from_link(machine, project).issue(number)?;
    Ok(words_of(&issue, url))
}

/// The project's open issues that have all of `labels`, as tasks for the board.
pub fn issues(machine: &Machine, place: &FolderContext, labels: &[String]) -> Result<Vec<EntryText>> {
    let (_, repository) = remote_of(machine, place, &Config::load(place.hub.as_ref())?)?;
    let task = |issue: Issue| EntryText {
        fields: [("issue".to_owned(), issue.url.clone())].into(),
        ..EntryText::from_plain_text(&words_of(&issue, &issue.url))
    };
    let forge = repository.connect(repository.find_token(machine).ok());
    Ok(forge.issues(labels)?.into_iter().map(task).collect())
}

/// Tries the token as `--land pr` would, and says where it is from.
pub fn try_token(machine: &Machine, place: &FolderContext, config: &Config) -> Result<String> {
    let (_, repository) = remote_of(machine, place, config)?;
    let token = repository.find_token(machine)?;
    let source = token.source;
    Ok(format!("the token from {source} may push to {}", repository.connect(Some(token)).require_push()?))
}

/// The host of the project's remote, if that may be a git host whose API lyx knows.
pub fn host(machine: &Machine, place: &FolderContext, config: &Config) -> Option<String> {
    remote_of(machine, place, config).ok().map(|(_, repository)| repository.host().to_owned())
}

fn words_of(issue: &Issue, url: &str) -> String {
    let parts = [issue.title.trim(), issue.body.trim(), url];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n").replace(['\r', '\0'], "")
}
