use serde_json::json;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::progress;
use terminal::screen::Screen;
use views::watch::Watch;

pub fn run(context: &Context) -> Result<Reply> {
    let task = context.listed_task()?.or(context.place()?.task);
    Watch { machine: &context.machine, folder: &context.lasting_folder()?, task, notes: progress::divert() }.run()?;
    Reply::new(json!({}), Screen::default())
}
