//! `lyx record triage`.

use records::{Record, RecordState};
use serde_json::json;
use sys::Result;
use sys::text::count;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::progress;
use terminal::screen::ScreenText;
use view_models::RecordSelection;
use views::recorded;

// The arguments of `lyx record triage`, which accepts or rejects draft records.
#[derive(clap::Args)]
pub struct RecordTriageArguments {
    /// Put these drafts in force [default: on a terminal, ask about each]
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',')]
    accept: Vec<String>,
    /// Archive these drafts. The same words will make no draft again
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',')]
    reject: Vec<String>,
    /// Put all the others in force
    #[arg(long)]
    accept_all: bool,
}

impl RecordTriageArguments {
    pub fn run(mut self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context()?;
        let drafts = RecordSelection { state: Some(RecordState::Draft), ..RecordSelection::default() };
        let catalog = steering::record_verbs::catalog(&folder_context)?;
        let is_named = |record: &Record| {
            self.accept.iter().chain(&self.reject).any(|it| catalog.require(it).is_ok_and(|it| it.id == record.id))
        };
        let waiting: Vec<&Record> =
            catalog.all().filter(|record| drafts.matches(record) && !is_named(record)).collect();
        if self.accept_all {
            self.accept.extend(waiting.iter().map(|record| record.id.to_string()));
        } else if self.accept.is_empty() && self.reject.is_empty() && context.may_ask() {
            self.ask(&waiting);
        }
        let mut accepted = Vec::new();
        let mut rejected = Vec::new();
        if self.accept.len() + self.reject.len() > 0 {
            context.hub()?;
            super::write_records(context, |writer| {
                accepted = self.accept.iter().map(|id| writer.triage(id, true)).collect::<Result<_>>()?;
                rejected = self.reject.iter().map(|id| writer.triage(id, false)).collect::<Result<_>>()?;
                Ok((format!("Triage {}", count(accepted.len() + rejected.len(), "draft")), ()))
            })?;
        }
        let left = drafts.list(&steering::record_verbs::catalog(&folder_context)?).records;
        let screen = ScreenText::default().line(format_args!(
            "{} accepted, {} rejected, {} left.",
            accepted.len(),
            rejected.len(),
            count(left.len(), "draft")
        ));
        let screen = if left.is_empty() { screen } else { screen.structured_text(&recorded::list(&left, 0, &[])) };
        CommandReply::new(json!({ "accepted": accepted, "rejected": rejected, "drafts": left }), screen)
    }

    /// Asks the user about each of `drafts`, and adds it to `accept` or `reject`. Esc stops the questions, and keeps
    /// the answers so far.
    fn ask(&mut self, drafts: &[&Record]) {
        for draft in drafts {
            progress::print_to_stderr(
                &ScreenText::for_stderr().line("").structured_text(&recorded::record(draft, &[])),
            );
            match dialoguer::Select::new()
                .with_prompt("Keep it?")
                .items(["accept", "reject", "later"])
                .default(2)
                .interact_opt()
            {
                Ok(Some(0)) => self.accept.push(draft.id.to_string()),
                Ok(Some(1)) => self.reject.push(draft.id.to_string()),
                Ok(Some(_)) => {}
                Ok(None) | Err(_) => return,
            }
        }
    }
}
