use records::{Record, RecordState};
use serde_json::json;
use sys::Result;
use sys::text::count;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::progress;
use terminal::screen::Screen;
use view_models::Selection;
use views::recorded;

#[derive(clap::Args)]
pub struct Triage {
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

impl Triage {
    pub fn run(mut self, context: &Context) -> Result<Reply> {
        let place = context.place()?;
        let drafts = Selection { state: Some(RecordState::Draft), ..Selection::default() };
        let catalog = steering::record_verbs::catalog(&place)?;
        let is_named = |record: &Record| {
            self.accept.iter().chain(&self.reject).any(|it| catalog.require(it).is_ok_and(|it| it.id == record.id))
        };
        let waiting: Vec<&Record> = catalog.all().filter(|record| drafts.has(record) && !is_named(record)).collect();
        if self.accept_all {
            self.accept.extend(waiting.iter().map(|record| record.id.to_string()));
        } else if self.accept.is_empty() && self.reject.is_empty() && context.may_ask() {
            self.ask(&waiting);
        }
        let mut accepted = Vec::new();
        let mut rejected = Vec::new();
        if self.accept.len() + self.reject.len() > 0 {
            context.hub()?;
            super::write(context, |writer| {
                accepted = self.accept.iter().map(|id| writer.triage(id, true)).collect::<Result<_>>()?;
                rejected = self.reject.iter().map(|id| writer.triage(id, false)).collect::<Result<_>>()?;
                Ok((format!("Triage {}", count(accepted.len() + rejected.len(), "draft")), ()))
            })?;
        }
        let left = drafts.list(&steering::record_verbs::catalog(&place)?).records;
        let screen = Screen::default().line(format_args!(
            "{} accepted, {} rejected, {} left.",
            accepted.len(),
            rejected.len(),
            count(left.len(), "draft")
        ));
        let screen = if left.is_empty() { screen } else { screen.sheet(&recorded::list(&left, 0, &[])) };
        Reply::new(json!({ "accepted": accepted, "rejected": rejected, "drafts": left }), screen)
    }

    /// Esc keeps the answers so far.
    fn ask(&mut self, drafts: &[&Record]) {
        for draft in drafts {
            progress::say(&Screen::for_stderr().line("").sheet(&recorded::record(draft, &[])));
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
