//! Asks a model which pairs of records contradict each other.

use formats::Verdict;
use records::search::SimilarRecords;
use records::{RecordCatalog, RecordSummary};
use serde::Serialize;
use shuttle::{AgentOutput, Brief, Role};
use sys::{ErrorCode, Result};

use crate::{SoloRunner, UsageAndCost};

/// Two of a hub's records (requirements or decisions) that a model has found to contradict each other.
#[derive(Debug, Serialize)]
pub struct RecordConflict {
    pub one: RecordSummary,
    pub other: RecordSummary,
    /// The model's explanation of the contradiction.
    pub why: String,
}

impl SoloRunner {
    /// Asks a model which of `pairs` contradict each other. Returns those that do, and what the question has cost.
    pub fn confirm_conflicts(
        &self,
        catalog: &RecordCatalog,
        pairs: &[SimilarRecords],
    ) -> Result<(Vec<RecordConflict>, UsageAndCost)> {
        let context = self.open_one_off_context()?;
        let live_agents = context.live_agents(&self.flags)?;
        let describe = |summary: &RecordSummary| {
            let text =
                catalog.get(&summary.id).map(|record| sys::text::shorten(&record.text, 2000)).unwrap_or_default();
            let anchors = Some(sys::text::list_first_few(summary.anchors.iter().map(ToString::to_string)))
                .filter(|it| !it.is_empty());
            format!(
                "{} ({}{}): {text}",
                summary.id,
                summary.kind,
                anchors.map(|it| format!(", on {it}")).unwrap_or_default()
            )
        };
        let findings = pairs.iter().map(|pair| format!("{}\n{}", describe(&pair.one), describe(&pair.other))).collect();
        let intent = context.stencils.render_part("conflicts", &Brief { findings, ..Brief::default() })?.text;
        let brief = Brief { role: Role::Solo, round: 1, intent, ..Brief::default() };
        let (run, files) = context.ask(live_agents, brief, vec![AgentOutput::Verdict], Vec::new())?;
        let name = AgentOutput::Verdict.path();
        let verdict = Verdict::parse(name, files.get(name).map_or(&[], Vec::as_slice))
            .map_err(|it| it.into_error(ErrorCode::Invalid))?;
        let mut conflicts = Vec::new();
        for finding in verdict.findings.into_iter().filter(|finding| finding.blocks()) {
            let number = finding.key.trim_start_matches(|letter: char| !letter.is_ascii_digit()).parse::<usize>().ok();
            match number.and_then(|number| pairs.get(number.checked_sub(1)?)) {
                Some(SimilarRecords { one, other }) => {
                    conflicts.push(RecordConflict { one: one.clone(), other: other.clone(), why: finding.summary })
                }
                None => log::warn!("the model has found fault with no pair that it was given: {finding}"),
            }
        }
        Ok((conflicts, context.finish(run)?))
    }
}
