//! The hub's shortcuts for each task: a link to its weft in `_portals/`, and scripts in `_launchers/` that run it, show
//! its status and pause it.

use std::path::{Path, PathBuf};

use sys::{Result, fs};

use crate::{Hub, Pair};

/// The verbs of `lyx loom` for which each task gets a launcher.
const VERBS: [&str; 3] = ["run", "status", "pause"];
/// The name of the script that every launcher is a link to.
const SCRIPT: &str = ".launch";

impl Hub {
    /// Writes the script that every launcher is a link to. `lyx` is the program that it runs.
    pub fn write_launcher(&self, lyx: &Path) -> Result<()> {
        if self.has_launcher(lyx) {
            return Ok(());
        }
        let path = self.root.join("_launchers").join(SCRIPT);
        fs::write(&path, script(lyx)).and_then(|()| fs::make_executable(&path))
    }

    /// Whether the launchers' script is there, is executable, and runs the program `lyx`.
    pub(crate) fn has_launcher(&self, lyx: &Path) -> bool {
        let path = self.root.join("_launchers").join(SCRIPT);
        fs::is_executable(&path) && fs::read(&path).is_ok_and(|found| found == Some(script(lyx).into()))
    }
}

fn script(lyx: &Path) -> String {
    format!(
        "#!/bin/sh\n\
         # Runs the verb of `lyx loom` that its link is named after, on the task that the link's folder is named after.\n\
         folder=$(CDPATH= cd -- \"$(dirname -- \"$0\")\" && pwd -P) || exit 1\n\
         exec {} -C \"$folder\" loom \"${{0##*/}}\" --task \"${{folder##*/}}\" \"$@\"\n",
        shell_words::quote(&lyx.to_string_lossy())
    )
}

impl Pair {
    /// Returns each of the pair's shortcut links with its target, which is relative so that the hub can move.
    pub(crate) fn shortcuts(&self) -> Vec<(PathBuf, PathBuf)> {
        let portal = (self.hub.root.join("_portals").join(self.slug.as_str()), fs::name_of(&self.weft));
        let launchers = VERBS.map(|verb| (self.launchers().join(verb), SCRIPT.to_owned()));
        [portal].into_iter().chain(launchers).map(|(link, name)| (link, Path::new("..").join(name))).collect()
    }

    pub(crate) fn make_shortcuts(&self) -> Result<()> {
        for (link, target) in self.shortcuts() {
            if fs::occupied(&link) && !link.is_symlink() {
                self.hub.move_to_rescued(&link)?;
            }
            fs::link(&target, &link)?;
        }
        Ok(())
    }

    pub(crate) fn remove_shortcuts(&self) -> Result<()> {
        self.shortcuts()
            .iter()
            .filter(|(link, _)| link.is_symlink())
            .try_for_each(|(link, _)| fs::remove_file(link))?;
        // The folder stays if someone has put a file in it.
        let _ = std::fs::remove_dir(self.launchers());
        Ok(())
    }

    fn launchers(&self) -> PathBuf {
        self.hub.root.join("_launchers").join(self.slug.as_str())
    }
}
