use records::Record;
use serde_json::json;
use sys::{Error, ErrorCode, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;
use terminal::solo_target::{Target, with_bill};
use views::recorded;

/// Without ids, so many of the newest records are compared with all.
const NEWEST: usize = 200;

#[derive(clap::Args)]
pub struct Conflicts {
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
    target: Target,
}

impl Conflicts {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let hub = context.hub()?;
        let catalog = steering::record_verbs::catalog(&context.place()?)?;
        let mut chosen: Vec<&Record> = self.ids.iter().map(|id| catalog.require(id)).collect::<Result<_>>()?;
        let all: Vec<&Record> =
            catalog.all().filter(|it| it.is_in_force() || chosen.iter().any(|other| other.id == it.id)).collect();
        if chosen.is_empty() {
            chosen.clone_from(&all);
            chosen.sort_by_cached_key(|record| std::cmp::Reverse(record.generated().1));
            chosen.truncate(NEWEST);
        }
        let mut pairs =
            steering::record_verbs::searching(&hub, (!self.words).then_some(&context.machine), all, |it| {
                Ok(it.pairs(&chosen))
            })?;
        if pairs.len() > self.limit {
            log::info!("of {} pairs, only the closest {} are looked at; see --limit", pairs.len(), self.limit);
            pairs.truncate(self.limit);
        }
        if self.candidates || pairs.is_empty() {
            return super::reply(json!({ "candidates": pairs, "conflicts": [] }), &recorded::candidates(&pairs));
        }
        let (conflicts, bill) = self.target.open(context, None)?.confirm_conflicts(&catalog, &pairs)?;
        let screen = with_bill(Screen::default().sheet(&recorded::conflicts(&conflicts, pairs.len())), &bill);
        let error = conflicts.first().map(|it| {
            Error::new(ErrorCode::Conflict, format!("{} contradicts {}: {}", it.one.id, it.other.id, it.why))
                .hint("lyx record supersede ID --by ID")
        });
        Ok(Reply::new(&bill, screen)?.with("candidates", pairs).with("conflicts", conflicts).failing(error))
    }
}
