//! Suggesting which setting to change, from the output of a command that has failed in its sandbox.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lazy_regex::{regex, regex_is_match};
use sys::{EnvChanges, Machine};

use crate::policy::{NetworkAccess, STRICT_HOME, SandboxPolicy};
use crate::{ConfinementRequest, SecurityBoundary, credentials};

/// The output of a command that has failed in its sandbox, with the policy and variables that it ran under. It is
/// examined to guess what the sandbox withheld.
struct SandboxedFailure<'a> {
    machine: &'a Machine,
    output: &'a str,
    policy: SandboxPolicy,
    variables: EnvChanges,
    git_folders: Vec<PathBuf>,
}

/// A suggestion of a setting to change, for a command that has failed in its sandbox.
pub struct SandboxHint {
    pub text: String,
    /// Whether the setting would let the command read or write a further path.
    pub opens_a_path: bool,
}

impl SecurityBoundary {
    /// Returns hints on the settings that would give the failed command of `request` what its `output` says it lacked,
    /// the likeliest first. Nothing is run to find that out.
    pub fn advice(&self, machine: &Machine, request: &ConfinementRequest<'_>, output: &str) -> Vec<SandboxHint> {
        let temporary = self.sandbox.as_ref().and_then(|_| sys::temporary::folder().ok());
        let made = temporary.as_ref().and_then(|it| self.policy_for(machine, request, it.path(), &[], None).ok());
        let Some((policy, variables)) = made else { return Vec::new() };
        let git_folders = request.checkout.git_folders().unwrap_or_default();
        let failure = SandboxedFailure { machine, output, policy, variables, git_folders };

        let set = |key: &str, value: &str| format!("lyx config confinement --set {key}={value}");
        let hint = |text: String| SandboxHint { text, opens_a_path: false };
        let mut hints = Vec::new();
        if failure.lacks_the_network() {
            hints
                .push(hint(format!("if it needs the network, or a server on this machine: {}", set("network", "all"))));
        }
        for key in ["memory", "processes"] {
            if output.lines().any(|line| line.starts_with(sys::guard::OVER_LIMIT_MESSAGE) && line.ends_with(key)) {
                hints.push(hint(format!("to raise its limit: {}", set(key, "AMOUNT"))));
            }
        }
        let openings = &self.settings.openings;
        let (read, write) = failure.paths();
        let docker = failure.docker_socket();
        let for_docker = "needs Docker, through which it can then do anything on this machine";
        let wants = [
            ("read", &openings.read, docker.clone(), for_docker),
            (
                "read",
                &openings.read,
                if docker.is_empty() { read } else { BTreeSet::new() },
                "must read what the sandbox hides",
            ),
            ("write", &openings.write, write, "must write outside its worktree"),
            (
                "variables",
                &openings.variables,
                failure.withheld_variables(),
                "needs a variable that the sandbox withholds",
            ),
        ];
        for (key, open, wanted, what) in wants.into_iter().filter(|(_, _, wanted, _)| !wanted.is_empty()) {
            let all: Vec<&str> = open.iter().chain(wanted.iter().take(5)).map(String::as_str).collect();
            let text = format!("if it {what}: {}", set(key, &shell_words::quote(&all.join(","))));
            hints.push(SandboxHint { text, opens_a_path: key != "variables" });
        }
        if self.has_strict_checks() {
            let text = "it ran confined; to see what is open to it, and what can be: lyx config confinement";
            hints.push(hint(text.to_owned()));
        }
        hints
    }
}

impl SandboxedFailure<'_> {
    fn lacks_the_network(&self) -> bool {
        let is_cut_off = regex_is_match!(
            r"(?xi) network\ is\ unreachable | name\ resolution | resolve\ host | getaddrinfo | EAI_AGAIN | \bENOTFOUND
            | ENETUNREACH | ECONNREFUSED | connection\ refused | failed\ to\ (connect|download) | --offline | offline\ mode",
            self.output
        );
        is_cut_off && self.policy.reach != NetworkAccess::All
    }

    /// Returns Docker's socket, if the output mentions Docker and the sandbox hides the socket; otherwise an empty set.
    fn docker_socket(&self) -> BTreeSet<String> {
        let is_about_docker = regex_is_match!(r"(?i)docker|podman|testcontainers", self.output);
        let socket = credentials::docker_socket(self.machine).filter(|_| is_about_docker);
        let is_hidden = |socket: &PathBuf| socket.canonicalize().is_ok_and(|socket| !self.policy.shows(&socket));
        socket.filter(is_hidden).map(|socket| socket.display().to_string()).into_iter().collect()
    }

    /// Returns two sets of the paths in the output: those that the command could not read, and those that it could not
    /// write.
    fn paths(&self) -> (BTreeSet<String>, BTreeSet<String>) {
        let mut read = BTreeSet::new();
        let mut write = BTreeSet::new();
        let makes_folders = regex_is_match!(r"(?i)mkdir|makedirs|create.*director", self.output);
        for line in self.output.lines() {
            let is_refused = regex_is_match!(
                r"(?i)read-only file system|EROFS|directory nonexistent|permission denied|EACCES|not permitted",
                line
            );
            for path in paths_on(line).map(|path| self.path_outside_sandbox(path)) {
                let Some(existing) = path.ancestors().find(|it| it.exists()).filter(|it| it.parent().is_some()) else {
                    continue;
                };
                let real = existing.canonicalize().unwrap_or(existing.to_owned());
                let is_hidden = !self.policy.shows(&real) && !self.policy.shows(existing);
                let is_no_setting = ["/proc", "/dev"].iter().any(|own| path.starts_with(own))
                    || self.git_folders.iter().any(|own| path.starts_with(own));
                // A path that is missing outside the sandbox too cannot be an input, so the command meant to create it.
                let is_new_in_a_hidden_folder = is_hidden && path.parent() == Some(existing);
                if is_no_setting || self.policy.lets_write(&real) {
                    continue;
                } else if is_hidden && existing == path {
                    read.insert(path.display().to_string());
                } else if is_refused || is_new_in_a_hidden_folder {
                    // The command needs only the first missing folder, which lyx creates once it is listed in `write`.
                    let missing = path.ancestors().find(|it| it.parent() == Some(existing));
                    let missing = missing.filter(|missing| !is_hidden && (makes_folders || *missing != path));
                    write.insert(missing.unwrap_or(existing).display().to_string());
                }
            }
        }
        if regex_is_match!(r"Permission denied \(publickey|Host key verification failed", self.output) {
            read.extend(self.machine.home().map(|home| home.join(".ssh").display().to_string()));
        }
        (read, write)
    }

    /// Translates a path in a strict sandbox's home folder to the same path in the user's home. Any other path stays.
    fn path_outside_sandbox(&self, path: &Path) -> PathBuf {
        let in_its_home = path.strip_prefix(STRICT_HOME).ok().zip(self.machine.home());
        in_its_home.map_or(path.to_owned(), |(rest, home)| home.join(rest))
    }

    /// Returns the variables that the output names, and that the user has set but the sandbox withholds.
    fn withheld_variables(&self) -> BTreeSet<String> {
        let is_withheld = |name: &&str| {
            self.machine.has_variable(name) && self.variables.value(self.machine, name).is_none() && *name != "PWD"
        };
        let names = regex!(r"\b[A-Z][A-Z0-9_]{2,}\b").find_iter(self.output).map(|name| name.as_str());
        names.filter(is_withheld).map(String::from).collect()
    }
}

/// Returns the absolute paths on a line of output. A path in quotes may have spaces.
fn paths_on(line: &str) -> impl Iterator<Item = &Path> {
    let found = regex!(r#"['"‘](/[^'"’]+)['"’]|(?:^|[^\w.:/])((?:/[\w.@+-]+){2,})"#).captures_iter(line);
    found.filter_map(|found| found.get(1).or(found.get(2))).map(|path| Path::new(path.as_str()))
}
