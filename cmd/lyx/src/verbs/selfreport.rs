//! `lyx selfreport`.

use std::path::PathBuf;

use sys::Result;
use terminal::arguments::{one_of, parse_message};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone};
use terminal::{editor, progress};
use workshop::selfreport::{IssueDraft, IssueKind};

// The arguments of `lyx selfreport`, which drafts a bug report or a request about lyx itself, and files it once the
// user confirms.
#[derive(clap::Args)]
pub struct SelfreportArguments {
    /// What you are reporting
    #[arg(value_parser = one_of::<IssueKind>())]
    kind: IssueKind,
    /// What is wrong, or what you wish for. With --task, that task's route and reason are added
    #[arg(value_parser = parse_message)]
    title: String,
    /// More about it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// Read the body from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "body")]
    file: Option<PathBuf>,
    /// File it without being asked, if this is the code that was shown with its text
    #[arg(long, value_name = "CODE")]
    confirm: Option<String>,
}

impl SelfreportArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let machine = &context.machine;
        let folder_context = context.folder_context().ok();
        let body = context.text_argument(None, self.file.as_deref(), "body")?.or(self.body).unwrap_or_default();
        let task = context.task.as_ref().map(|_| context.pair()).transpose()?;
        let report = IssueDraft::new(machine, folder_context.as_ref(), self.kind, (&self.title, &body), task.as_ref())?;
        let text = |screen: ScreenText| screen.put(Tone::Strong, &report.title).line("\n").line(&report.body).line("");

        let (confirmation, screen) = match (self.confirm, &report.repository) {
            (None, Some(repository)) if context.may_ask() => {
                progress::print_to_stderr(&text(ScreenText::for_stderr()));
                let question = format!(
                    "File exactly this on {}, for its readers to see?",
                    terminal::screen::printable(repository)
                );
                (editor::confirm(&question, false).then(|| report.confirmation.clone()), ScreenText::default())
            }
            (confirmation, _) => (confirmation, text(ScreenText::default())),
        };
        let url = confirmation.map(|code| report.file(machine, &code)).transpose()?;
        let hint = match &report.repository {
            Some(_) => format!("to file it, give the same command with --confirm {}", report.confirmation),
            None => "to file it, first: lyx config tools --set reports=URL".to_owned(),
        };
        let hints = Vec::from_iter(url.is_none().then_some(hint));
        let screen = screen
            .line(url.as_ref().map_or("Nothing is filed.".to_owned(), |url| format!("Filed as {url}")))
            .hints(&hints);
        Ok(CommandReply::new(&report, screen)?.with("url", url).with("hints", hints))
    }
}
