use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

use crate::verbs::fabric::DryRun;

pub fn run(context: &Context, dry_run: DryRun) -> Result<Reply> {
    dry_run.report_one(steering::course::abandon(&context.pair()?, dry_run.pass())?)
}
