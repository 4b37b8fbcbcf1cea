//! The config of an isolated git directory: the repository's, without credentials, signing or a way to push.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sys::Result;

use super::IsolatedGitDir;
use crate::without_secrets;

/// A made-up, forbidden transport to which every push is rewritten. Git shows its name when it refuses the push.
const TRANSPORT: &str = "push-is-off-here-since-lyx-lands-the-work";
/// The keys that are not copied. A name with a final dot stands for a whole section.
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
/// The endings of further keys that are not copied, since they may hold credentials or an address to push to.
const ENDINGS_LEFT_OUT: [&str; 6] = [".extraheader", ".password", ".pushinsteadof", ".pushurl", ".smtppass", "token"];
/// The settings that override the user's. Signing is off, since the program has no key and lyx signs the commits that
/// it takes back. No daemon is left running, and no maintenance runs unasked.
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

/// The config files to write into a new isolated git directory, and the folder of the user's hooks, as derived from the
/// user's git config.
pub(super) struct IsolatedConfig {
    /// The text of the directory's `config` file.
    pub text: String,
    /// The text of the user's global config as one file, without its secrets.
    pub global: String,
    /// The folder with the user's hooks.
    pub hooks_folder: PathBuf,
}

/// Reads the checkout's git config, and derives from it the config for `isolated`.
pub(super) fn of(isolated: &IsolatedGitDir) -> Result<IsolatedConfig> {
    let listing = isolated.checkout.call(["config", "--null", "--list", "--show-scope"]).bytes()?;
    let fields = Vec::from_iter(listing.split(|byte| *byte == 0).map(String::from_utf8_lossy));
    let mut text = match isolated.start.head.0.len() {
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
    // A user's own `pushInsteadOf` would override the one above, but not an explicit `pushurl`.
    text.extend(remotes.into_iter().map(|remote| entry(&format!("{remote}.pushurl"), &format!("{TRANSPORT}::"))));
    text += &entry("core.hookspath", &isolated.directory().join("hooks").to_string_lossy());
    let hooks_folder = if has_hooks_path {
        isolated.checkout.hooks_folder()?
    } else {
        isolated.checkout.git_dirs()?.common.join("hooks")
    };
    Ok(IsolatedConfig { text, global, hooks_folder })
}

/// Returns the config text that turns off signing and pushing. It applies to the checkout's submodules too.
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

/// Returns `key` without credentials. A key such as `url.https://TOKEN@host/.insteadof` has an address in its middle.
fn without_secrets_in(key: &str) -> String {
    key.rsplit_once('.').map_or(key.to_owned(), |(start, name)| format!("{}.{name}", without_secrets(start)))
}

/// Returns the text of one setting under its section's heading, in the syntax of git-config(1).
fn entry(key: &str, value: &str) -> String {
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
    let (start, name) = key.rsplit_once('.').unwrap_or(("lyx", key));
    let heading = match start.split_once('.') {
        Some((section, subsection)) => format!("{section} \"{}\"", escaped(subsection)),
        None => start.to_owned(),
    };
    format!("[{heading}]\n\t{name} = \"{}\"\n", escaped(value).replace('\n', "\\n"))
}
