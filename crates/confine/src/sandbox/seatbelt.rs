//! Translating a policy into a profile for Seatbelt, the sandbox of macOS. UNTESTED: this has never been run there.

use std::ffi::OsString;
use std::path::Path;

use crate::policy::{NetworkAccess, PathAccess, SandboxPolicy};

/// The rules with which every profile starts.
const START: &str = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|dtracehelper|ptmx|tty.*|fd/.*)$"))
(deny signal)
(allow signal (target same-sandbox))
"#;

/// Returns the start of a command line that runs a program under `policy`.
pub(super) fn argv(policy: &SandboxPolicy) -> Vec<OsString> {
    ["/usr/bin/sandbox-exec", "-p", &profile(policy), "--"].map(OsString::from).into()
}

/// Returns the text of the profile for `policy`. Of two rules that match, the later one wins.
fn profile(policy: &SandboxPolicy) -> String {
    let mut profile = START.to_owned();
    let ports = match &policy.reach {
        NetworkAccess::All => None,
        NetworkAccess::Nothing => Some(Vec::new()),
        NetworkAccess::Proxy { port, local_ports, .. } => Some([&[*port], &local_ports[..]].concat()),
    };
    if let Some(ports) = ports {
        profile += "(deny network-outbound (remote ip))\n";
        profile.extend(ports.iter().map(|port| format!("(allow network-outbound (remote ip \"localhost:{port}\"))\n")));
    }
    for (path, access) in &policy.paths {
        let (read, write) = match access {
            PathAccess::Write | PathAccess::Opened => ("allow", "allow"),
            PathAccess::Read
            | PathAccess::ReadIfPossible
            | PathAccess::ReadAmongWritable
            | PathAccess::ReplacedIfPossible(_) => ("allow", "deny"),
            PathAccess::Hidden | PathAccess::Sockets | PathAccess::Replaced(_) | PathAccess::Empty => ("deny", "deny"),
        };
        let place = format!("(subpath {})", quoted(path));
        profile += &format!("({read} file-read-data network-outbound {place})\n({write} file-write* {place})\n");
    }
    profile
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::DefaultView;

    #[test]
    fn a_folders_rule_comes_before_that_of_its_part_and_a_path_stays_text() {
        let mut policy = SandboxPolicy::new(DefaultView::Machine { temporary: "/t".into() });
        policy.paths.insert("/a/\"b\"".into(), PathAccess::Hidden);
        policy.paths.insert("/a".into(), PathAccess::Write);
        let rules = r#"(allow file-read-data network-outbound (subpath "/a"))
(allow file-write* (subpath "/a"))
(deny file-read-data network-outbound (subpath "/a/\"b\""))
(deny file-write* (subpath "/a/\"b\""))
"#;
        assert_eq!(profile(&policy), [START, rules].concat());
    }
}
