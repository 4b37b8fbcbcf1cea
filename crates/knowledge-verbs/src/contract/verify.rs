use serde_json::json;
use steering::contract_verbs::Request;
use sys::text::count;
use sys::{Interrupt, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

use crate::record::reply;

#[derive(clap::Args)]
pub struct Verify {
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

#[derive(clap::Args)]
pub struct Revoke {
    /// As `contract status` names them
    #[arg(value_name = "NAME", required_unless_present = "all")]
    names: Vec<String>,
    /// Those of every contract
    #[arg(long, conflicts_with = "names")]
    all: bool,
}

impl Verify {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let Self { names, radius, fresh, strict } = self;
        let request = Request { names, radius, fresh, strict };
        let verified = steering::contract_verbs::verify(
            &context.machine,
            &context.place_here()?,
            &request,
            &Interrupt::watch_without_pause()?,
        )?;
        let screen = Screen::default().sheet(&views::contracts::verified(&verified));
        let error = verified.error();
        Ok(Reply::new(&verified, error.iter().fold(screen, Screen::error))?.failing(error))
    }
}

impl Revoke {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let revoked = context
            .require_operator(steering::contract_verbs::hub_with_contracts(&context.place()?)?)
            .and_then(|()| steering::contract_verbs::revoke(&context.place()?, &self.names))?;
        let line = format!("No earlier pass of {} counts any more.", count(revoked.len(), "contract"));
        Reply::new(json!({ "revoked": revoked }), Screen::default().line(line))
    }
}

pub fn status(context: &Context) -> Result<Reply> {
    let standings =
        steering::contract_verbs::standings(&context.machine, &context.place_here()?, &Interrupt::default())?;
    reply(json!({ "contracts": standings }), &views::contracts::standings(&standings))
}

pub fn share(context: &Context) -> Result<Reply> {
    context.require_operator(steering::contract_verbs::hub_with_contracts(&context.place()?)?)?;
    let shared = steering::contract_verbs::share(&context.machine, &context.place_here()?, &Interrupt::default())?;
    let line = format!("The board has a new pass of {}.", count(shared.len(), "contract"));
    Reply::new(json!({ "shared": shared }), Screen::default().line(line))
}
