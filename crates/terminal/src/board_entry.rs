//! What the verbs that add or change an entry of the board have in common: their flags, and their reply.

use std::collections::BTreeMap;

use board::Priority;
use fabric::{Hub, Slug};
use status::ListedTask;
use sys::Result;
use task::TaskFlags;

use crate::arguments::one_of;
use crate::context::CommandContext;
use crate::output::CommandReply;
use crate::run_flags::RunFlags;
use crate::screen::ScreenText;
use crate::task_list;

// The command-line flags that set a board entry's fields: its priority, the tasks that it waits for, and the flags of
// its run.
#[derive(clap::Args)]
pub struct BoardEntryFlags {
    /// Which tasks a drain starts first [default: normal]
    #[arg(long, value_parser = one_of::<Priority>())]
    priority: Option<Priority>,
    /// Start only from a parent that has this task's work
    #[arg(long, value_name = "SLUG", value_delimiter = ',')]
    pub after: Vec<String>,
    #[command(flatten, next_help_heading = "Options of its run")]
    flags: RunFlags,
}

impl BoardEntryFlags {
    /// Returns the fields for a new entry: those of [`Self::into_fields`], and as `folder` the subfolder of the project
    /// in which the command runs.
    pub fn into_fields_of_new_entry(self, context: &CommandContext) -> Result<BTreeMap<String, String>> {
        let mut fields = self.into_fields();
        let subfolder = context.folder_context()?.subfolder;
        fields.extend(subfolder.to_str().filter(|it| !it.is_empty()).map(|it| ("folder".to_owned(), it.to_owned())));
        Ok(fields)
    }

    /// Returns the flags that were given as an entry's fields, each as text under its key.
    pub fn into_fields(self) -> BTreeMap<String, String> {
        let mut fields = TaskFlags::from(self.flags).to_texts();
        fields.extend(self.priority.map(|priority| ("priority".to_owned(), priority.to_string())));
        fields.extend((!self.after.is_empty()).then(|| ("after".to_owned(), self.after.join(", "))));
        fields
    }
}

/// Returns the reply that shows the entry `slug` in one line. Its JSON has the entry's body too.
pub fn one_line_reply(hub: &Hub, slug: &Slug) -> Result<CommandReply> {
    let (item, body) = ListedTask::read(hub, slug)?;
    Ok(CommandReply::new(&item, task_list::line(ScreenText::default(), &item, 0))?.with("body", body))
}
