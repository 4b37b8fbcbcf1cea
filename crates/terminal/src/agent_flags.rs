//! The flags that choose agents, for every verb that starts some.

use clap::builder::NonEmptyStringValueParser;
use shuttle::AgentEngineName;
use task::TaskFlags;

use crate::arguments::one_of;

// The command-line flags that choose which agent answers the prompts: the engine, the models, or a shell command.
#[derive(clap::Args)]
pub struct AgentFlags {
    /// Who answers the prompts; with `manual`, which needs a task, you do [default: claude]
    #[arg(long, value_parser = one_of::<AgentEngineName>())]
    engine: Option<AgentEngineName>,
    /// ENGINE:MODEL@EFFORT, a part of it, or an alias; then any fallbacks after commas. With ROLE=, for that role
    #[arg(long, value_name = "[ROLE=]MODEL", value_parser = TaskFlags::parse_model)]
    model: Vec<(String, String)>,
    /// Use this shell command as the agent, in place of Claude Code
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    agent_cmd: Option<String>,
}

impl From<AgentFlags> for TaskFlags {
    fn from(AgentFlags { engine, model, agent_cmd }: AgentFlags) -> Self {
        Self { engine, agent_cmd, models: model.into_iter().collect(), ..Self::default() }
    }
}
