//! An issue about lyx itself: its exact text, with nothing in it that is the user's alone.

use fabric::{FolderContext, Pair};
use forge::{HostedRepository, TitleAndBody};
use lazy_regex::{regex_is_match, regex_replace_all};
use serde::Serialize;
use status::Status;
use sys::text::{abbreviate, digest, shorten};
use sys::{Error, ErrorCode, Machine, Result};

use crate::doctor::version_of;

/// Within what GitHub takes.
const TITLE_LIMIT: usize = 200;
const BODY_LIMIT: usize = 50_000;

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Bug,
    Request,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub title: String,
    pub body: String,
    /// Where it would be filed, if that is set.
    pub repository: Option<String>,
    /// Names this text and that place, so that what is confirmed is what was shown.
    pub confirmation: String,
}

impl Report {
    /// Of `task` it tells the route and why it stopped, and never the intent or the code.
    pub fn draft(
        machine: &Machine,
        place: Option<&FolderContext>,
        kind: Kind,
        (title, text): (&str, &str),
        task: Option<&Pair>,
    ) -> Result<Self> {
        let repository = settings::config::tools_of(place.and_then(|place| place.hub.as_ref()))?.reports;
        let os = std::env::consts::OS;
        let arch = std::env::consts::ARCH;
        let mut facts = vec![format!("lyx {}, on {os} {arch}", env!("CARGO_PKG_VERSION"))];
        facts.extend((kind == Kind::Bug).then(|| version_of("git", "--version").ok()).flatten());
        if let Some(status) = task.map(Status::read).transpose()? {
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
        let title = format!("{}: {}", if kind == Kind::Bug { "Bug" } else { "Request" }, sys::text::one_line(title));
        let [title, body] = [title, body].map(|text| scrubbed(text.trim(), machine, place));
        let title = shorten(&title, TITLE_LIMIT);
        let confirmation = abbreviate(&digest([&title, &body].into_iter().chain(&repository))).to_owned();
        Ok(Self { title, body, repository, confirmation })
    }

    /// Gives the issue's URL.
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

fn scrubbed(text: &str, machine: &Machine, place: Option<&FolderContext>) -> String {
    let is_secret = |name: &str| regex_is_match!(r"(?i)token|secret|passw|credential|(^|_)(api_?)?key|auth($|_)", name);
    let variables = machine.variables.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
    let mut known: Vec<(String, &str)> = variables
        .filter(|(name, value)| is_secret(name) && value.len() >= 6)
        .map(|(_, it)| (it.to_owned(), "<secret>"))
        .collect();
    // These may have spaces, which would end a path that is found by its shape.
    let hub = place.and_then(|place| place.hub.as_ref());
    let folders = hub
        .into_iter()
        .flat_map(|hub| [&*hub.root, &hub.prime])
        .chain(place.map(|it| &*it.checkout))
        .chain(machine.home());
    known.extend(folders.filter(|it| it.parent().is_some()).map(|folder| (folder.display().to_string(), "/known")));
    known.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
    let text = known.iter().fold(git::without_secrets(text), |text, (found, stand_in)| text.replace(found, stand_in));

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
            assert_eq!(scrubbed(text, &machine, None), expected);
        }
    }
}
