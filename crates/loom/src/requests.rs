//! What other processes leave for a live driver, which alone may write the weft.

use std::path::PathBuf;

use fabric::Pair;
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Result, fs};

use crate::run::Run;
use crate::verb::Verb;

#[derive(Clone)]
pub(crate) struct Requests {
    pause: PathBuf,
    verbs: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Left {
    request: Verb,
}

impl Stored for Left {
    const VERSION: u32 = 1;
}

impl Requests {
    pub fn of(pair: &Pair) -> Self {
        let folder = pair.scratch.join("requests");
        Self { pause: folder.join("pause"), verbs: folder.join("verbs") }
    }

    pub fn ask_pause(&self) -> Result<()> {
        fs::write(&self.pause, "")
    }

    pub fn wants_pause(&self) -> bool {
        self.pause.exists()
    }

    pub fn clear_pause(&self) -> Result<()> {
        fs::remove_file(&self.pause)
    }

    pub fn leave(&self, request: Verb) -> Result<()> {
        let name = format!("{:020}-{}.json", sys::clock::now().as_millisecond(), std::process::id());
        stored::save(&self.verbs.join(name), &Left { request })
    }

    pub fn apply_verbs(&self, run: &mut Run) -> Result<()> {
        for (verb, file) in self.verbs()? {
            run.apply(&verb)?;
            fs::remove_durably(&file)?;
        }
        Ok(())
    }

    /// The verbs that were left, oldest first, each with the file to remove once it is recorded.
    pub fn verbs(&self) -> Result<Vec<(Verb, PathBuf)>> {
        let mut verbs = Vec::new();
        for file in fs::entries(&self.verbs)?.into_iter().filter(|file| !fs::is_temporary(file)) {
            verbs.extend(stored::load::<Left>(&file)?.map(|left| (left.request, file)));
        }
        Ok(verbs)
    }
}
