//! The verbs of `lyx contract` that are about tests and their passes: `verify`, `status`, `share` and `revoke`.

use serde_json::json;
use steering::contract_verbs::VerificationRequest;
use sys::text::count;
use sys::{Interrupt, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

use crate::record::structured_text_reply;

// The arguments of `lyx contract verify`, which runs the tests of contracts that have not passed as they are now.
#[derive(clap::Args)]
pub struct ContractVerifyArguments {
    /// Only these [default: all that have an implementation]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Also all that depend on them
    #[arg(long)]
    radius: bool,
    /// Run the tests even if they have passed
    #[arg(long)]
    fresh: bool,
    /// Refuse what rests on an inferred contract
    #[arg(long)]
    strict: bool,
}

// The arguments of `lyx contract revoke`, which voids the recorded passes of contracts' tests.
#[derive(clap::Args)]
pub struct ContractRevokeArguments {
    /// As `contract status` names them
    #[arg(value_name = "NAME", required_unless_present = "all")]
    names: Vec<String>,
    /// Those of every contract
    #[arg(long, conflicts_with = "names")]
    all: bool,
}

impl ContractVerifyArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let Self { names, radius, fresh, strict } = self;
        let request = VerificationRequest { names, radius, fresh, strict };
        let verified = steering::contract_verbs::verify(
            &context.machine,
            &context.folder_context_of_local_task()?,
            &request,
            &Interrupt::watch_without_pause()?,
        )?;
        let screen = ScreenText::default().structured_text(&views::contracts::verification_report(&verified));
        let error = verified.error();
        Ok(CommandReply::new(&verified, error.iter().fold(screen, ScreenText::error))?.with_error(error))
    }
}

impl ContractRevokeArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let revoked = context
            .require_operator(steering::contract_verbs::hub_with_contracts(&context.folder_context()?)?)
            .and_then(|()| steering::contract_verbs::revoke(&context.folder_context()?, &self.names))?;
        let line = format!("No earlier pass of {} counts any more.", count(revoked.len(), "contract"));
        CommandReply::new(json!({ "revoked": revoked }), ScreenText::default().line(line))
    }
}

/// Runs `lyx contract status`, which shows whether each contract has passed, and runs no test.
pub fn status(context: &CommandContext) -> Result<CommandReply> {
    let statuses = steering::contract_verbs::statuses(
        &context.machine,
        &context.folder_context_of_local_task()?,
        &Interrupt::default(),
    )?;
    structured_text_reply(json!({ "contracts": statuses }), &views::contracts::statuses(&statuses))
}

/// Runs `lyx contract share`, which puts this checkout's passes on the board for other machines.
pub fn share(context: &CommandContext) -> Result<CommandReply> {
    context.require_operator(steering::contract_verbs::hub_with_contracts(&context.folder_context()?)?)?;
    let shared = steering::contract_verbs::share(
        &context.machine,
        &context.folder_context_of_local_task()?,
        &Interrupt::default(),
    )?;
    let line = format!("The board has a new pass of {}.", count(shared.len(), "contract"));
    CommandReply::new(json!({ "shared": shared }), ScreenText::default().line(line))
}
