//! The config of a git directory of its own: the repository's, without credentials, signing or a way to push.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sys::Result;

use super::OwnGit;
use crate::without_secrets;

/// Every push goes by this transport, and git says that it is not allowed.
const TRANSPORT: &str = "push-is-off-here-since-lyx-lands-the-work";
/// The keys, and with a final dot the sections, that are not copied.
const LEFT_OUT: [&str; 9] = [
    "core.bare",
    "core.hookspath",
    "core.repositoryformatversion",
    "core.worktree",
    "credential.",
    "extensions.",
    "include.",
    "includeif.",
    "lfs.storage",
];
const ENDINGS_LEFT_OUT: [&str; 6] = [".extraheader", ".password", ".pushinsteadof", ".pushurl", ".smtppass", "token"];
/// The program has no key, and lyx signs what it takes back. Nothing is left running, or tidied unasked.
const FIXED: [(&str, &str); 8] = [
    ("commit.gpgsign", "false"),
    ("core.fsmonitor", "false"),
    ("core.logallrefupdates", "true"),
    ("core.splitindex", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("tag.forcesignannotated", "false"),
    ("tag.gpgsign", "false"),
];

pub(super) struct Config {
    pub text: String,
    /// The user's global config as one file, without what is secret in it.
    pub global: String,
    /// Where the user's hooks are.
    pub hooks_folder: PathBuf,
}

pub(super) fn of(own: &OwnGit) -> Result<Config> {
    let listing = own.checkout.call(["config", "--null", "--list", "--show-scope"]).bytes()?;
    let fields = Vec::from_iter(listing.split(|byte| *byte == 0).map(String::from_utf8_lossy));
    let mut text = match own.start.head.0.len() {
        64 => entry("core.repositoryformatversion", "1") + &entry("extensions.objectformat", "sha256"),
        _ => entry("core.repositoryformatversion", "0"),
    };
    let mut global = String::new();
    let mut remotes = BTreeSet::new();
    let mut has_hooks_path = false;
    for [scope, setting] in fields.as_chunks().0 {
        let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
        has_hooks_path |= key == "core.hookspath";
        remotes.extend(key.strip_suffix(".url").filter(|name| name.starts_with("remote.")));
        let value = if key.ends_with("url") { without_secrets(value) } else { value.into() };
        match &**scope {
            "local" | "worktree" if is_copied(key) => text += &entry(&without_secrets_in(key), &value),
            "global" if is_copied(key) || key.starts_with("credential.") => {
                global += &entry(&without_secrets_in(key), &value);
            }
            _ => {}
        }
    }
    text += &without_signing_or_pushing();
    // A user's own `pushInsteadOf` would beat the one above, but not these.
    text.extend(remotes.into_iter().map(|remote| entry(&format!("{remote}.pushurl"), &format!("{TRANSPORT}::"))));
    text += &entry("core.hookspath", &own.directory().join("hooks").to_string_lossy());
    let hooks_folder =
        if has_hooks_path { own.checkout.hooks_folder()? } else { own.checkout.location()?.common.join("hooks") };
    Ok(Config { text, global, hooks_folder })
}

/// The part that holds for the checkout's submodules too.
pub(super) fn without_signing_or_pushing() -> String {
    let fixed = FIXED.into_iter().map(|(key, value)| entry(key, value));
    let every_push = entry(&format!("url.{TRANSPORT}::.pushinsteadof"), "");
    fixed.chain([every_push, entry(&format!("protocol.{TRANSPORT}.allow"), "never")]).collect()
}

fn is_copied(key: &str) -> bool {
    let is_left_out = |name: &&str| key == *name || (name.ends_with('.') && key.starts_with(name));
    !LEFT_OUT.iter().any(is_left_out)
        && !ENDINGS_LEFT_OUT.iter().any(|ending| key.ends_with(ending))
        && FIXED.iter().all(|(fixed, _)| key != *fixed)
}

/// A key such as `url.https://TOKEN@host/.insteadof` has an address in its middle.
fn without_secrets_in(key: &str) -> String {
    key.rsplit_once('.').map_or(key.to_owned(), |(start, name)| format!("{}.{name}", without_secrets(start)))
}

/// One setting with its section's heading, as git-config(1) gives the syntax.
fn entry(key: &str, value: &str) -> String {
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
    let (start, name) = key.rsplit_once('.').unwrap_or(("lyx", key));
    let heading = match start.split_once('.') {
        Some((section, subsection)) => format!("{section} \"{}\"", escaped(subsection)),
        None => start.to_owned(),
    };
    format!("[{heading}]\n\t{name} = \"{}\"\n", escaped(value).replace('\n', "\\n"))
}
