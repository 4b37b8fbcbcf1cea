//! `lyx report`.

use serde::Serialize;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone};
use view_models::HubStats;
use views::{StructuredText, report};

// The arguments of `lyx report`, which sums up what has landed, what it cost, and what needs a person.
#[derive(clap::Args)]
pub struct ReportArguments {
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

impl ReportArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context()?;
        let only = context.task.as_ref();
        let since = self.since.as_deref().map(report::parse_since).transpose()?;
        if self.stats {
            let stats = HubStats::read(folder_context.hub.as_ref(), since, only)?;
            return self.reply(&stats, &report::of_stats(&stats));
        }
        let since = if only.is_some() {
            since
        } else {
            Some(since.map_or_else(|| report::parse_since(report::DEFAULT_SINCE), Ok)?)
        };
        let read = view_models::ProgressReport::read(&folder_context, since, only)?;
        self.reply(&read, &report::of_progress(&read))
    }

    /// Returns a reply with the JSON `fields`, and with `content` as Markdown, HTML or terminal text, as the flags ask.
    fn reply(&self, fields: &impl Serialize, content: &StructuredText) -> Result<CommandReply> {
        let document = match (self.markdown, self.html) {
            (true, _) => content.markdown(),
            (_, true) => content.html_file(),
            _ => return CommandReply::new(fields, ScreenText::default().structured_text(content)),
        };
        Ok(CommandReply::new(fields, ScreenText::default().put(Tone::Plain, &document))?
            .with_piped_document(document.into()))
    }
}
