//! What the verbs that add or change an entry of the board have in common: their flags, and their reply.

use std::collections::BTreeMap;

use board::Priority;
use fabric::{Hub, Slug};
use status::Item;
use sys::Result;
use task::Flags;

use crate::arguments::one_of;
use crate::context::Context;
use crate::output::Reply;
use crate::run_flags::RunFlags;
use crate::screen::Screen;
use crate::task_list;

// What an entry has beside its words. A doc comment would take the place of the verbs' own.
#[derive(clap::Args)]
pub struct Fields {
    /// Which tasks a drain starts first [default: normal]
    #[arg(long, value_parser = one_of::<Priority>())]
    priority: Option<Priority>,
    /// Start only from a parent that has this task's work
    #[arg(long, value_name = "SLUG", value_delimiter = ',')]
    pub after: Vec<String>,
    #[command(flatten, next_help_heading = "Options of its run")]
    flags: RunFlags,
}

impl Fields {
    /// For new entries, which keep the subfolder of the project in which they are added.
    pub fn into_texts_of_new(self, context: &Context) -> Result<BTreeMap<String, String>> {
        let mut texts = self.into_texts();
        let subfolder = context.place()?.subfolder;
        texts.extend(subfolder.to_str().filter(|it| !it.is_empty()).map(|it| ("folder".to_owned(), it.to_owned())));
        Ok(texts)
    }

    pub fn into_texts(self) -> BTreeMap<String, String> {
        let mut texts = Flags::from(self.flags).texts();
        texts.extend(self.priority.map(|priority| ("priority".to_owned(), priority.to_string())));
        texts.extend((!self.after.is_empty()).then(|| ("after".to_owned(), self.after.join(", "))));
        texts
    }
}

/// The reply that shows an entry in one line.
pub fn briefly(hub: &Hub, slug: &Slug) -> Result<Reply> {
    let (item, body) = Item::read(hub, slug)?;
    Ok(Reply::new(&item, task_list::line(Screen::default(), &item, 0))?.with("body", body))
}
