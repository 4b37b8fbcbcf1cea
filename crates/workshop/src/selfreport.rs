//! Drafting and filing an issue about lyx itself, with the user's secrets, paths and mail addresses removed.

use fabric::{FolderContext, Pair};
use forge::{HostedRepository, TitleAndBody};
use lazy_regex::{regex_is_match, regex_replace_all};
use serde::Serialize;
use status::TaskStatus;
use sys::text::{abbreviate, digest, shorten};
use sys::{Error, ErrorCode, Machine, Result};

use crate::doctor::version_of;

/// The longest title of an issue, chosen to be within what GitHub accepts.
const TITLE_LIMIT: usize = 200;
/// The longest text that the user can put in an issue's body, chosen to be within what GitHub accepts.
const BODY_LIMIT: usize = 50_000;

/// Whether an issue about lyx reports a bug or requests a feature.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum IssueKind {
    Bug,
    Request,
}

/// The exact text of an issue about lyx itself, which `lyx selfreport` shows to the user and files once they confirm
/// it.
#[derive(Debug, Serialize)]
pub struct IssueDraft {
    pub title: String,
    pub body: String,
    /// The repository in which the issue would be filed. `None` if the config names none.
    pub repository: Option<String>,
    /// A short hash of the title, the body and the repository. Filing requires it, so that only what was shown is
    /// filed.
    pub confirmation: String,
}

impl IssueDraft {
    /// Drafts an issue from the user's title and text, and adds lyx's version and the platform. For `task` it adds the
    /// rows that the run has passed and why it stopped, but never the intent or the code.
    pub fn new(
        machine: &Machine,
        context: Option<&FolderContext>,
        kind: IssueKind,
        (title, text): (&str, &str),
        task: Option<&Pair>,
    ) -> Result<Self> {
        let repository = settings::config::tools_of(context.and_then(|context| context.hub.as_ref()))?.reports;
        let os = std::env::consts::OS;
        let arch = std::env::consts::ARCH;
        let mut facts = vec![format!("lyx {}, on {os} {arch}", env!("CARGO_PKG_VERSION"))];
        facts.extend((kind == IssueKind::Bug).then(|| version_of("git", "--version").ok()).flatten());
        if let Some(status) = task.map(TaskStatus::read).transpose()? {
            let route: Vec<String> =
                status.history.iter().map(|entry| format!("{} {}", entry.row, entry.outcome)).collect();
            facts.extend([
                format!("a task that is {} at {}", status.state, status.row),
                format!("its route: {}", route.join(", ")),
            ]);
            facts
                .extend(status.reason.map(|reason| format!("why: {}", reason.replace(status.task.as_str(), "<task>"))));
        }
        let body = format!(
            "{}\n\n```text\n{}\n```",
            shorten(text.trim(), BODY_LIMIT),
            facts.join("\n").replace("```", "` ` `")
        );
        let title =
            format!("{}: {}", if kind == IssueKind::Bug { "Bug" } else { "Request" }, sys::text::one_line(title));
        let [title, body] = [title, body].map(|text| redacted(text.trim(), machine, context));
        let title = shorten(&title, TITLE_LIMIT);
        let confirmation = abbreviate(&digest([&title, &body].into_iter().chain(&repository))).to_owned();
        Ok(Self { title, body, repository, confirmation })
    }

    /// Files the issue if `confirmation` is this draft's code. Returns the issue's URL.
    pub fn file(&self, machine: &Machine, confirmation: &str) -> Result<String> {
        let url = self.repository.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::BadConfig, "no repository is set for reports")
                .hint("lyx config tools --set reports=URL")
        })?;
        if confirmation != self.confirmation {
            return Err(Error::new(ErrorCode::BadInput, "that code is not the one of this text, so nothing is filed")
                .hint("leave out --confirm, to see the text and its code"));
        }
        let repository = HostedRepository::of_url_or_name(url)?;
        let forge = repository.connect(Some(repository.find_token(machine)?));
        Ok(forge.create_issue(&TitleAndBody { title: &self.title, body: &self.body })?.url)
    }
}

/// Returns `text` with secrets, absolute paths and mail addresses replaced by placeholders, and without control
/// characters other than newlines and tabs.
fn redacted(text: &str, machine: &Machine, context: Option<&FolderContext>) -> String {
    let is_secret = |name: &str| regex_is_match!(r"(?i)token|secret|passw|credential|(^|_)(api_?)?key|auth($|_)", name);
    let variables = machine.variables.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
    let mut known: Vec<(String, &str)> = variables
        .filter(|(name, value)| is_secret(name) && value.len() >= 6)
        .map(|(_, it)| (it.to_owned(), "<secret>"))
        .collect();
    // These folders are replaced by name, since they may contain spaces, at which the pattern for paths below stops.
    let hub = context.and_then(|context| context.hub.as_ref());
    let folders = hub
        .into_iter()
        .flat_map(|hub| [&*hub.root, &hub.prime])
        .chain(context.map(|it| &*it.checkout))
        .chain(machine.home());
    known.extend(folders.filter(|it| it.parent().is_some()).map(|folder| (folder.display().to_string(), "/known")));
    known.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
    let text =
        known.iter().fold(git::without_secrets(text), |text, (found, placeholder)| text.replace(found, placeholder));

    let text = formats::secrets::redact_keys(&text);
    let text = regex_replace_all!(
        r#"(?i)((?:token|secret|password|passwd|api[_-]?key|_key)["']?\s*(?:=|:)\s*|(?:\bbearer|authorization: (?:basic|token)|--[\w-]*(?:token|secret|password|key)|\s(?:-u|--user))\s+)(?:"[^"\n]*"|'[^'\n]*'|\S+)"#,
        &text,
        |_, before: &str| format!("{before}<secret>")
    );
    let text = regex_replace_all!(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+(?::\S+)?", &text, "<address>");
    let text = regex_replace_all!(r#"(["'])(?:~|file://)?/[^"'\n]+["']"#, &text, |_, quote: &str| format!(
        "{quote}<path>{quote}"
    ));
    let text = regex_replace_all!(
        r#"(?m)(^|[^\w/.])(?:~|file://)?/[\w.](?:[^\s"'`)>]*[^\s"'`)>,.;:])?"#,
        &text,
        |_, before: &str| format!("{before}<path>")
    );
    text.chars().filter(|letter| !letter.is_control() || "\n\t".contains(*letter)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_paths_and_addresses_are_taken_out_and_the_rest_stays() {
        let variables =
            [("SHOP_API_KEY", "invented value"), ("HOME", "/home/my name")].map(|(name, it)| (name.into(), it.into()));
        let machine = Machine { lyx: "lyx".into(), search_path: None, variables: variables.into() };
        let token = format!("ghp_{}", "a".repeat(36));
        for (text, expected) in [
            ("it has invented value", "it has <secret>"),
            (&format!("with {token}."), "with <secret>."),
            ("DB_PASSWORD='a b' make", "DB_PASSWORD=<secret> make"),
            ("Authorization: Bearer abc", "Authorization: Bearer <secret>"),
            ("in /home/my name/app/a.rs:3 and (~/b) and '/srv/a b'", "in <path> and (<path>) and '<path>'"),
            ("by ann@example.com at https://u:p@example.com/a?key=1", "by <address> at https://example.com/a"),
            ("path:/srv/a, </srv/b> --token abc -u bob:pw", "path:<path>, <<path>> --token <secret> -u <secret>"),
            ("src/main.rs and/or 1/2", "src/main.rs and/or 1/2"),
        ] {
            assert_eq!(redacted(text, &machine, None), expected);
        }
    }
}
