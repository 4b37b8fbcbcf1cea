use serde::Serialize;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone};
use view_models::Stats;
use views::{Sheet, report};

#[derive(clap::Args)]
pub struct Report {
    /// How far to look back: a span such as 12h or 7d, a time such as 18:00, or a date [default: 24h; with --stats
    /// or --task, all]
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Show across runs which rows bounce most, and where time and money go, by stencil version
    #[arg(long)]
    stats: bool,
    /// Print Markdown
    #[arg(long, conflicts_with_all = ["html", "json"])]
    markdown: bool,
    /// Print one HTML file, which needs no other
    #[arg(long, conflicts_with = "json")]
    html: bool,
}

impl Report {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let place = context.place()?;
        let only = context.task.as_ref();
        let since = self.since.as_deref().map(report::since).transpose()?;
        if self.stats {
            let stats = Stats::read(place.hub.as_ref(), since, only)?;
            return self.reply(&stats, &report::of_stats(&stats));
        }
        let since =
            if only.is_some() { since } else { Some(since.map_or_else(|| report::since(report::USUAL_SPAN), Ok)?) };
        let read = view_models::Report::read(&place, since, only)?;
        self.reply(&read, &report::of(&read))
    }

    fn reply(&self, fields: &impl Serialize, sheet: &Sheet) -> Result<Reply> {
        let document = match (self.markdown, self.html) {
            (true, _) => sheet.markdown(),
            (_, true) => sheet.html_file(),
            _ => return Reply::new(fields, Screen::default().sheet(sheet)),
        };
        Ok(Reply::new(fields, Screen::default().put(Tone::Plain, &document))?.piping(document.into()))
    }
}
