//! `lyx record conflicts`.

use records::Record;
use serde_json::json;
use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;
use terminal::solo_target::{SoloFlags, with_usage_and_cost};
use views::recorded;

/// How many of the newest records are compared with all the others, if the user names none.
const NEWEST_RECORD_LIMIT: usize = 200;

// The arguments of `lyx record conflicts`, which has a model say which similar records contradict each other.
#[derive(clap::Args)]
pub struct RecordConflictsArguments {
    /// Compare these with all in force, such as a draft before you accept it [default: the 200 newest]
    ids: Vec<String>,
    /// The most pairs to put to the model
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// List the pairs, and ask no model
    #[arg(long)]
    candidates: bool,
    /// Ask no embedding server
    #[arg(long)]
    words: bool,
    #[command(flatten)]
    target: SoloFlags,
}

impl RecordConflictsArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let hub = context.hub()?;
        let catalog = steering::record_verbs::catalog(&context.folder_context()?)?;
        let mut chosen: Vec<&Record> = self.ids.iter().map(|id| catalog.require(id)).collect::<Result<_>>()?;
        let all: Vec<&Record> =
            catalog.all().filter(|it| it.is_in_force() || chosen.iter().any(|other| other.id == it.id)).collect();
        if chosen.is_empty() {
            chosen.clone_from(&all);
            chosen.sort_by_cached_key(|record| std::cmp::Reverse(record.generated().1));
            chosen.truncate(NEWEST_RECORD_LIMIT);
        }
        let mut pairs =
            steering::record_verbs::with_searcher(&hub, (!self.words).then_some(&context.machine), all, |it| {
                Ok(it.pairs(&chosen))
            })?;
        if pairs.len() > self.limit {
            log::info!("of {} pairs, only the closest {} are looked at; see --limit", pairs.len(), self.limit);
            pairs.truncate(self.limit);
        }
        if self.candidates || pairs.is_empty() {
            return super::structured_text_reply(
                json!({ "candidates": pairs, "conflicts": [] }),
                &recorded::conflict_candidates(&pairs),
            );
        }
        let (conflicts, bill) = self.target.into_solo(context, None)?.confirm_conflicts(&catalog, &pairs)?;
        let screen = with_usage_and_cost(
            ScreenText::default().structured_text(&recorded::conflicts(&conflicts, pairs.len())),
            &bill,
        );
        let error = conflicts.first().map(|it| {
            Error::new(ErrorCode::Conflict, format!("{} contradicts {}: {}", it.one.id, it.other.id, it.why))
                .hint("lyx record supersede ID --by ID")
        });
        Ok(CommandReply::new(&bill, screen)?.with("candidates", pairs).with("conflicts", conflicts).with_error(error))
    }
}
