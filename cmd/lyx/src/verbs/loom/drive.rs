use std::rc::Rc;

use loom::{Held, Reach};
use status::Status;
use steering::Request;
use sys::{Machine, Result};
use task::Flags;
use terminal::context::Context;
use terminal::events::{self, Streamed};
use terminal::interrupt::watch_for_ctrl_c;
use terminal::output::Reply;
use terminal::progress::{self, RunProgress};
use terminal::screen::{Screen, Tone};

pub fn run(context: &Context) -> Result<Reply> {
    to_the_end(context, resume(context)?)
}

pub fn resume(context: &Context) -> Result<Held> {
    let machine = &context.machine;
    let folder = &context.folder;
    let slug = Some(context.pair()?.slug);
    let place = &context.place()?;
    let flags = Flags::default();
    steering::prepare(&Request { machine, place, folder, intent: None, slug, flags, takes_over: false, until: None })
}

pub fn to_the_end(context: &Context, held: Held) -> Result<Reply> {
    as_far_as(context, held, Reach::End)
}

/// Drives in the foreground, and succeeds only if the task is done.
pub fn as_far_as(context: &Context, held: Held, reach: Reach) -> Result<Reply> {
    let status = drive_here(&context.machine, held, reach)?;
    Ok(super::status::brief(&status)?.failing(status.error()))
}

pub fn drive_here(machine: &Machine, held: Held, reach: Reach) -> Result<Status> {
    let interrupt = watch_for_ctrl_c()?;
    let heading = Screen::for_stderr().put(Tone::Strong, &held.pair.slug);
    progress::say(&heading.put(Tone::Dim, format_args!(" in {}", held.pair.warp.display())).line(""));
    events::emit(
        "started",
        serde_json::json!({ "task": held.pair.slug, "warp": held.pair.warp, "weft": held.pair.weft }),
    );
    let progress = Streamed(RunProgress::start().of_task(&held.pair.slug));
    steering::drive(machine, held, reach, &interrupt, Rc::new(progress))
}
