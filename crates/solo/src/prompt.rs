//! Runs one prompt with an agent, and collects the output files that it was asked for.

use std::collections::BTreeMap;
use std::path::PathBuf;

use shuttle::{Brief, Role};
use sys::{Result, fs};

use crate::{SoloRunner, UsageAndCost, require_writable};

impl SoloRunner {
    /// Has an agent carry out `prompt` in the checkout. `outputs` has the name of each file that it must write, and the
    /// path to copy that to once all are there. What the agent changes in the checkout stays uncommitted.
    pub fn run_prompt(&self, prompt: &str, outputs: &BTreeMap<String, PathBuf>) -> Result<UsageAndCost> {
        let context = self.open_one_off_context()?;
        let live_agents = context.live_agents(&self.flags)?;
        outputs.values().try_for_each(|path| require_writable(path))?;
        let brief = Brief { role: Role::Solo, round: 1, intent: prompt.to_owned(), may_edit: true, ..Brief::default() };
        let (run, files) = context.ask(live_agents, brief, Vec::new(), outputs.keys().cloned().collect())?;
        outputs.values().zip(files.values()).try_for_each(|(path, content)| fs::write(path, content))?;
        context.finish(run)
    }
}
