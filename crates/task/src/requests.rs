//! What other processes leave for a live driver, which alone may write the weft.

use std::path::PathBuf;

use fabric::Pair;
use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::stored::{self, Stored};
use sys::{Result, fs};

use crate::Verb;

#[derive(Clone)]
pub struct Requests {
    pause: PathBuf,
    /// Empty while the driver is to pause at a usage limit, and not wait. Once it has, the time when that ends.
    yielding: PathBuf,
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
        Self { pause: folder.join("pause"), yielding: folder.join("yield"), verbs: folder.join("verbs") }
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

    pub fn ask_to_yield(&self) -> Result<()> {
        fs::write(&self.yielding, "")
    }

    /// Says whether the driver is to pause for a limit that lasts `until` then.
    pub fn yields(&self, until: Timestamp) -> bool {
        self.yielding.exists() && fs::write(&self.yielding, until.to_string()).is_ok()
    }

    /// Ends the request. Gives the end of the limit, if the driver has paused for one.
    pub fn take_yield(&self) -> Result<Option<Timestamp>> {
        let until = fs::read_text(&self.yielding).ok().and_then(|text| text.parse().ok());
        fs::remove_file(&self.yielding).map(|()| until)
    }

    pub fn leave(&self, request: Verb) -> Result<()> {
        let name = format!("{:020}-{}.json", sys::clock::now().as_millisecond(), std::process::id());
        stored::save(&self.verbs.join(name), &Left { request })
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
