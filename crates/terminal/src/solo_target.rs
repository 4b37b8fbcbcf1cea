//! What the verbs that need no hub have in common.

use std::path::PathBuf;
use std::rc::Rc;

use fabric::FolderContext;
use reed::TerminalHostSetting;
use solo::{Bill, Solo};
use sys::{IoContext, Result};
use task::Flags;

use crate::agent_flags::AgentFlags;
use crate::arguments::one_of;
use crate::context::Context;
use crate::interrupt::watch_for_ctrl_c;
use crate::progress::RunProgress;
use crate::screen::{Screen, Tone};

// The checkout that such a verb works in, and its agents. A doc comment would take the place of the verb's own.
#[derive(clap::Args)]
pub struct Target {
    /// The git checkout to work in [default: the current folder]
    #[arg(long, value_name = "DIR")]
    target_dir: Option<PathBuf>,
    #[command(flatten)]
    agents: AgentFlags,
    /// The agent's terminal [default: auto]
    #[arg(long, value_parser = one_of::<TerminalHostSetting>())]
    host: Option<TerminalHostSetting>,
}

impl Target {
    pub fn open(self, context: &Context, verify: Option<String>) -> Result<Solo> {
        let folder = context.folder.join(self.target_dir.unwrap_or_default());
        Ok(Solo {
            machine: context.machine.clone(),
            place: FolderContext::of(&folder.canonicalize().cannot("open the folder", &folder)?)?,
            flags: Flags { verify, ..self.agents.into() },
            host: self.host,
            interrupt: watch_for_ctrl_c()?,
            observer: Rc::new(RunProgress::start()),
        })
    }
}

pub fn with_bill(screen: Screen, Bill { usage, cost }: &Bill) -> Screen {
    if *usage == Default::default() {
        return screen;
    }
    screen
        .put(Tone::Dim, format_args!("{} tokens in, {} out, {cost}", usage.all_input_tokens(), usage.output_tokens))
        .line("")
}
