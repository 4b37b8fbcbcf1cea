//! Choosing the project's records that are relevant to a step, and adding them to its agent's brief.

use std::collections::BTreeSet;

use contracts::ContractName;
use gateway::StepContext;
use records::drift::{Drift, DriftCause};
use records::hook::RecordEditHook;
use records::{CodeTarget, PacketBuilder, PacketFocus, ProjectCode, Record};
use shuttle::{Brief, Role, TaskDocument};
use sys::Result;

use crate::{ProjectKnowledge, plan_in};

impl ProjectKnowledge {
    /// Returns the drift between the records and the code that the task's commits have caused.
    pub fn drift(&self, context: &StepContext<'_>) -> Result<Vec<Drift>> {
        let Some(builder) = self.packet_builder() else { return Ok(Vec::new()) };
        let ([base, head], paths) = code_before_and_after(context)?;
        builder.drift_between(&base, &head, &paths)
    }

    /// Adds the packet of relevant records to the brief. Returns the hook that tells the agent of the records about
    /// other files that it edits, or `None` if the step gets no records.
    pub(crate) fn add_records_to_brief(
        &self,
        brief: &mut Brief,
        contracts_in_prompt: &BTreeSet<ContractName>,
        context: &StepContext<'_>,
    ) -> Result<Option<RecordEditHook>> {
        let Some(builder) = self.packet_builder().filter(|_| !matches!(brief.role, Role::Master | Role::Route)) else {
            return Ok(None);
        };
        builder.library.rebuild_index_if_stale()?;
        // A contract whose own packet is in the prompt is not repeated as a record.
        let is_in_prompt = |it: &&Record| it.contract().is_some_and(|it| contracts_in_prompt.contains(&it.name));
        let known =
            BTreeSet::from_iter(builder.library.contracts()?.iter().filter(is_in_prompt).map(|it| it.id.clone()));
        let focus = PacketFocus { known: known.clone(), ..self.packet_focus(brief, context)? };
        let packet = builder.packet(&ProjectCode::in_worktree(context.git.folder()), &focus)?;
        if brief.is_about_code() {
            brief.drift = self.drift(context)?.iter().take(30).map(ToString::to_string).collect();
        }
        let edit_hook = RecordEditHook {
            delivery: builder.clone(),
            worktree: context.git.folder().to_owned(),
            base: context.base.clone(),
            told: packet.records.into_iter().map(|record| record.id).chain(known).collect(),
        };
        brief.records = packet.text;
        Ok(Some(edit_hook))
    }

    /// Returns the builder of packets, or `None` if there is no record store.
    fn packet_builder(&self) -> Option<&PacketBuilder> {
        self.records.as_ref().filter(|builder| builder.library.exists())
    }

    /// Returns what the step's packet is to be about: the code that the cards name, and for some steps the code that
    /// the task has changed. For a planner, or if that gives no code, the intent and the discussion count too.
    fn packet_focus(&self, brief: &Brief, context: &StepContext<'_>) -> Result<PacketFocus> {
        let plan = plan_in(context.weft)?;
        let is_relevant = |number: u32| {
            !brief.is_about_code() && (brief.cards.is_empty() || brief.cards.iter().any(|it| it.number == number))
        };
        let cards = plan.iter().flat_map(|plan| &plan.cards).filter(|card| is_relevant(card.number));
        let mut targets: Vec<CodeTarget> = cards
            .flat_map(|card| card.paths_and_symbols())
            .map(|(path, symbol)| CodeTarget::at(path, symbol))
            .collect();
        let mut prose: Vec<String> = brief.cards.iter().map(|card| card.text.clone()).collect();
        if brief.is_about_code() || matches!(brief.role, Role::Recover | Role::Resolve | Role::Agent) {
            let ([base, head], paths) = code_before_and_after(context)?;
            for path in &paths {
                targets.extend(head.changes_since(&base, path)?);
            }
            targets.extend(
                self.drift(context)?
                    .into_iter()
                    .filter(|drift| drift.cause == DriftCause::Vanished)
                    .flat_map(|drift| drift.code),
            );
            targets.extend(
                context.weft.journal().conflicts().iter().map(|path| CodeTarget::whole(path.to_string_lossy())),
            );
        }
        if targets.is_empty() || brief.role == Role::Plan {
            let discussion = context.weft.document(TaskDocument::Discussion)?.into_values();
            prose.extend(discussion.filter_map(|bytes| sys::text::decode(&bytes)).chain([brief.intent.clone()]));
        } else {
            // The cards have said which code is meant, so only the record ids in their text and in the intent count.
            prose = prose.iter().chain([&brief.intent]).flat_map(|text| PacketFocus::ids_in(text)).collect();
        }
        Ok(PacketFocus { targets, prose: prose.join("\n"), ..PacketFocus::default() })
    }
}

/// Returns the code at the task's base and at its present commit, and the paths that differ.
fn code_before_and_after(context: &StepContext<'_>) -> Result<([ProjectCode; 2], Vec<String>)> {
    let git = context.git;
    let base = context.base;
    let head = git.head()?;
    let paths = git.paths_changed(base, &head)?.iter().map(|path| path.to_string_lossy().into_owned()).collect();
    Ok(([base, &head].map(|commit| ProjectCode::in_commit(git, commit)), paths))
}
