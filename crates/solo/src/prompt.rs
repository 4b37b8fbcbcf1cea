//! One prompt, with named outputs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use shuttle::{Brief, Role};
use sys::{Result, fs};

use crate::{Bill, Solo, require_writable};

impl Solo {
    /// Each output is put at its path only once all are there. What the agent changes stays uncommitted.
    pub fn run_prompt(&self, prompt: &str, outputs: &BTreeMap<String, PathBuf>) -> Result<Bill> {
        let session = self.one_off_session()?;
        let crew = session.crew(&self.flags)?;
        outputs.values().try_for_each(|path| require_writable(path))?;
        let brief = Brief { role: Role::Solo, round: 1, intent: prompt.to_owned(), may_edit: true, ..Brief::default() };
        let (run, files) = session.ask(crew, brief, Vec::new(), outputs.keys().cloned().collect())?;
        outputs.values().zip(files.values()).try_for_each(|(path, content)| fs::write(path, content))?;
        session.finish(run)
    }
}
