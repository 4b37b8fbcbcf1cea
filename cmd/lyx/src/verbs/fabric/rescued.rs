use serde_json::json;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

#[derive(clap::Args)]
pub struct Rescued {
    /// Make a new task of this ref, or of the last that was saved of this task. The ref stays
    #[arg(long, value_name = "REF|SLUG")]
    restore: Option<String>,
    /// The new task's name [default: the old one's, if that is free]
    #[arg(long, requires = "restore")]
    slug: Option<String>,
}

impl Rescued {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let place = context.place()?;
        let hub = place.require_hub()?;
        if let Some(name) = &self.restore {
            let slug = self.slug.map(|slug| slug.parse()).transpose()?;
            return super::add::made(&hub.restore(&place, name, slug.as_ref())?);
        }
        let mut all = hub.rescued()?;
        all.retain(|rescued| context.task.is_none() || rescued.task == context.task);
        let row = |it: &fabric::RescuedWork| {
            [it.at.map(|at| format!("{at:.0}")).unwrap_or_default(), it.kind.to_string(), it.name.clone()]
        };
        let screen = match all.as_slice() {
            [] => Screen::default().line("Nothing has had to be saved."),
            _ => Screen::default()
                .table(["WHEN", "KIND", "NAME"], &Vec::from_iter(all.iter().map(row)))
                .hints(&["lyx fabric rescued --restore NAME".to_owned()]),
        };
        Reply::new(json!({ "rescued": all }), screen)
    }
}
