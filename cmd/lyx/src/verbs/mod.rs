mod config;
mod demo;
mod fabric;
mod internal;
mod loom;
mod stencil;

use sys::Result;

use crate::context::Context;
use crate::output::Reply;

#[derive(clap::Subcommand)]
pub enum Verb {
    #[command(flatten)]
    Public(Public),
    #[command(subcommand, hide = true)]
    Internal(internal::Helper),
}

#[derive(clap::Subcommand)]
pub enum Public {
    /// Start a task, or go on with one (short for `lyx loom run`)
    Run(loom::Run),
    /// Run, watch and steer a task
    #[command(subcommand)]
    Loom(loom::Verb),
    /// Manage the folders in which tasks work, and share them between machines
    ///
    /// Your repository is the warp, and lyx keeps its state in a second one, the weft. A task is a pair of
    /// worktrees, one of each, in a hub: a folder beside your checkout.
    #[command(subcommand)]
    Fabric(fabric::Verb),
    /// Show or change the hub's settings
    Config(config::Config),
    /// Find the prompts that agents are given, to read or edit them
    #[command(subcommand)]
    Stencil(stencil::Verb),
    /// Watch a whole run on a small project in a temporary folder, with recorded answers in place of a model
    Demo,
}

impl Public {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::Run(run) => run.run(context),
            Self::Loom(verb) => verb.run(context),
            Self::Fabric(verb) => verb.run(context),
            Self::Config(config) => config.run(context),
            Self::Stencil(verb) => verb.run(context),
            Self::Demo => demo::run(context),
        }
    }
}
