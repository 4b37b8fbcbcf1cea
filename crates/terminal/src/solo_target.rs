//! What the verbs that run agents on any checkout, with no task and no hub, have in common: their flags, and the line
//! about what the agents cost.

use std::path::PathBuf;
use std::rc::Rc;

use fabric::FolderContext;
use reed::TerminalHostSetting;
use solo::{SoloRunner, UsageAndCost};
use sys::{IoContext, Result};
use task::TaskFlags;

use crate::agent_flags::AgentFlags;
use crate::arguments::one_of;
use crate::context::CommandContext;
use crate::interrupt::watch_for_ctrl_c;
use crate::progress::RunProgress;
use crate::screen::{ScreenText, Tone};

// The command-line flags of a verb that runs agents outside any task: the checkout to work in, the agents, and their
// terminal.
#[derive(clap::Args)]
pub struct SoloFlags {
    /// The git checkout to work in [default: the current folder]
    #[arg(long, value_name = "DIR")]
    target_dir: Option<PathBuf>,
    #[command(flatten)]
    agents: AgentFlags,
    /// The agent's terminal [default: auto]
    #[arg(long, value_parser = one_of::<TerminalHostSetting>())]
    host: Option<TerminalHostSetting>,
}

impl SoloFlags {
    /// Returns the [`SoloRunner`] that runs agents as these flags say, with the verify command `verify`. Starts to catch
    /// Ctrl-C and to show progress.
    pub fn into_solo(self, context: &CommandContext, verify: Option<String>) -> Result<SoloRunner> {
        let folder = context.folder.join(self.target_dir.unwrap_or_default());
        Ok(SoloRunner {
            machine: context.machine.clone(),
            folder_context: FolderContext::of(&folder.canonicalize().cannot("open the folder", &folder)?)?,
            flags: TaskFlags { verify, ..self.agents.into() },
            host: self.host,
            interrupt: watch_for_ctrl_c()?,
            observer: Rc::new(RunProgress::start()),
        })
    }
}

/// Adds a line with the tokens that the agents have used and their cost, unless they have used none.
pub fn with_usage_and_cost(screen: ScreenText, UsageAndCost { usage, cost }: &UsageAndCost) -> ScreenText {
    if *usage == Default::default() {
        return screen;
    }
    screen
        .put(Tone::Dim, format_args!("{} tokens in, {} out, {cost}", usage.all_input_tokens(), usage.output_tokens))
        .line("")
}
