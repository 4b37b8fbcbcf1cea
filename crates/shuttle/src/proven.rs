//! Remembering which versions of the clients have completed a step on this machine.

use std::path::PathBuf;

use sys::{Machine, fs};

use crate::ClientName;

/// One version of a client, as installed on this machine. It is *proven* once it has completed a step here.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClientVersion {
    pub client: ClientName,
    /// The first line that the client prints for `--version`.
    pub text: String,
}

impl ClientVersion {
    pub fn is_proven(&self, machine: &Machine) -> bool {
        self.proof(machine).is_some_and(|file| file.exists())
    }

    /// Notes that this version has completed a step. A failure is ignored, since it only costs another trial.
    pub fn mark_as_proven(&self, machine: &Machine) {
        if let Some(file) = self.proof(machine).filter(|file| !file.exists()) {
            let _ = fs::write(&file, format!("{}\n", self.text));
        }
    }

    /// Returns the path of the file that exists if this version is proven.
    fn proof(&self, machine: &Machine) -> Option<PathBuf> {
        let folder = machine.folder_from_variable("XDG_STATE_HOME", ".local/state")?;
        let hash = sys::text::digest([&self.text]);
        Some(folder.join(format!("lyx/proven/{}-{}", self.client.as_str(), sys::text::abbreviate(&hash))))
    }
}
