//! The files and variables that belong to the agent clients which lyx knows.
//!
//! Each client declares its own in the `shuttle` crate. Checks, hooks and worktrees are handled below that crate, so
//! `main` passes the declarations down to this module before it does anything else.

use std::sync::OnceLock;

static REGISTERED: OnceLock<Vec<ClientFootprint>> = OnceLock::new();

/// The files and variables of the user's that belong to one agent client. lyx allows for them in every run, whichever
/// client that run uses.
#[derive(Debug, Clone, Copy)]
pub struct ClientFootprint {
    /// The files and folders that hold its login and its sessions, by their paths from the home folder. A sandbox hides
    /// them from every program but the client.
    pub login_paths: &'static [&'static str],
    /// The variables that move those files to another folder. That folder is hidden too, and the variables are never
    /// rewritten to point into a worktree.
    pub folder_variables: &'static [&'static str],
    /// The variables that take the place of a login. Of those that are set, the first wins. Each counts as a secret
    /// whatever its name, unless its value is a switch such as `1`.
    pub credential_variables: &'static [&'static str],
    /// The files and folders, in any folder of a project, from which it takes the user's instructions. Those that git
    /// does not track are copied into the worktrees in which agents work.
    pub instruction_paths: &'static [&'static str],
}

impl ClientFootprint {
    /// Makes the clients' footprints known to this process. Only the first call has an effect.
    pub fn register(footprints: impl IntoIterator<Item = Self>) {
        REGISTERED.get_or_init(|| Vec::from_iter(footprints));
    }

    /// Returns the items of one `list`, such as the login paths, of every registered client.
    pub fn of_all_clients(list: fn(&Self) -> &'static [&'static str]) -> impl Iterator<Item = &'static str> {
        REGISTERED.get().into_iter().flatten().flat_map(list).copied()
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;
    use crate::credential_files;
    use crate::secrets::is_credential;

    #[test]
    fn a_registered_clients_login_is_a_credential_whatever_its_names() {
        ClientFootprint::register([ClientFootprint {
            login_paths: &[".acme"],
            folder_variables: &["ACME_HOME"],
            credential_variables: &["ACME_LOGIN", "ACME_USE_CLOUD"],
            instruction_paths: &[],
        }]);
        let variables = [("HOME".into(), "/home/me".into()), ("ACME_HOME".into(), "/moved".into())].into();
        let hidden = credential_files(&sys::Machine { lyx: "lyx".into(), search_path: None, variables });
        assert!(hidden.contains(&PathBuf::from("/home/me/.acme")));
        assert!(hidden.contains(&PathBuf::from("/moved")));
        assert!(is_credential("ACME_LOGIN", "some-value"));
        assert!(!is_credential("ACME_USE_CLOUD", "1"));
        assert!(!is_credential("ACME_COLOUR", "some-value"));
    }
}
