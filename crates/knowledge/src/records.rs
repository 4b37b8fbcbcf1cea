//! Which of the project's records bear on a step.

use std::collections::BTreeSet;

use contracts::ContractName;
use gateway::StepScene;
use records::drift::{Drift, DriftCause};
use records::hook::RecordEditHook;
use records::{CodeTarget, PacketBuilder, PacketFocus, ProjectCode, Record};
use shuttle::{Brief, Role, TaskDocument};
use sys::Result;

use crate::{Knowledge, plan_in};

impl Knowledge {
    /// The drift that the task's commits have caused.
    pub fn drift(&self, scene: &StepScene<'_>) -> Result<Vec<Drift>> {
        let Some(delivery) = self.delivery() else { return Ok(Vec::new()) };
        let ([base, head], paths) = change(scene)?;
        delivery.drift_between(&base, &head, &paths)
    }

    /// Puts the packet in the brief, and gives what is to tell the agent of other files' records.
    pub(crate) fn tell_of_records(
        &self,
        brief: &mut Brief,
        told: &BTreeSet<ContractName>,
        scene: &StepScene<'_>,
    ) -> Result<Option<RecordEditHook>> {
        let Some(delivery) = self.delivery().filter(|_| !matches!(brief.role, Role::Master | Role::Route)) else {
            return Ok(None);
        };
        delivery.library.rebuild_index_if_stale()?;
        // A contract whose own packet is in the prompt is not told twice.
        let is_told = |it: &&Record| it.contract().is_some_and(|it| told.contains(&it.name));
        let known = BTreeSet::from_iter(delivery.library.contracts()?.iter().filter(is_told).map(|it| it.id.clone()));
        let focus = PacketFocus { known: known.clone(), ..self.focus(brief, scene)? };
        let packet = delivery.packet(&ProjectCode::in_worktree(scene.git.folder()), &focus)?;
        if brief.is_about_code() {
            brief.drift = self.drift(scene)?.iter().take(30).map(ToString::to_string).collect();
        }
        let reminder = RecordEditHook {
            delivery: delivery.clone(),
            worktree: scene.git.folder().to_owned(),
            base: scene.base.clone(),
            told: packet.records.into_iter().map(|record| record.id).chain(known).collect(),
        };
        brief.records = packet.text;
        Ok(Some(reminder))
    }

    fn delivery(&self) -> Option<&PacketBuilder> {
        self.records.as_ref().filter(|delivery| delivery.library.exists())
    }

    /// What the cards name. Where none names anything, what the user's words and the discussion do.
    fn focus(&self, brief: &Brief, scene: &StepScene<'_>) -> Result<PacketFocus> {
        let plan = plan_in(scene.record)?;
        let is_meant = |number: u32| {
            !brief.is_about_code() && (brief.cards.is_empty() || brief.cards.iter().any(|it| it.number == number))
        };
        let cards = plan.iter().flat_map(|plan| &plan.cards).filter(|card| is_meant(card.number));
        let mut targets: Vec<CodeTarget> = cards
            .flat_map(|card| card.paths_and_symbols())
            .map(|(path, symbol)| CodeTarget::at(path, symbol))
            .collect();
        let mut prose: Vec<String> = brief.cards.iter().map(|card| card.text.clone()).collect();
        if brief.is_about_code() || matches!(brief.role, Role::Recover | Role::Resolve | Role::Agent) {
            let ([base, head], paths) = change(scene)?;
            for path in &paths {
                targets.extend(head.changes_since(&base, path)?);
            }
            targets.extend(
                self.drift(scene)?
                    .into_iter()
                    .filter(|drift| drift.cause == DriftCause::Vanished)
                    .flat_map(|drift| drift.code),
            );
            targets.extend(
                scene.record.journal().conflicts().iter().map(|path| CodeTarget::whole(path.to_string_lossy())),
            );
        }
        if targets.is_empty() || brief.role == Role::Plan {
            let discussion = scene.record.document(TaskDocument::Discussion)?.into_values();
            prose.extend(discussion.filter_map(|bytes| sys::text::decode(&bytes)).chain([brief.intent.clone()]));
        } else {
            // Of their words only the ids of records count, since the cards have said which code is meant.
            prose = prose.iter().chain([&brief.intent]).flat_map(|text| PacketFocus::ids_in(text)).collect();
        }
        Ok(PacketFocus { targets, prose: prose.join("\n"), ..PacketFocus::default() })
    }
}

/// The code before and after, and the paths that differ.
fn change(scene: &StepScene<'_>) -> Result<([ProjectCode; 2], Vec<String>)> {
    let git = scene.git;
    let base = scene.base;
    let head = git.head()?;
    let paths = git.paths_changed(base, &head)?.iter().map(|path| path.to_string_lossy().into_owned()).collect();
    Ok(([base, &head].map(|commit| ProjectCode::in_commit(git, commit)), paths))
}
