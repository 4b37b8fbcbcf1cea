//! `lyx doctor --live`: has each configured client and model do one tiny real step.

use fabric::FolderContext;
use loom::Recipe;
use settings::config::Config;
use shuttle::{Dollars, ModelSpec};
use solo::UsageAndCost;
use sys::{ErrorCode, Interrupt, Machine, Result};
use task::TaskFlags;

use super::{DoctorCheck, DoctorCheckStatus};

/// Returns a check for each model of a client that the default recipe may use, and what those that worked have cost.
pub fn run_live_checks(
    machine: &Machine,
    context: &FolderContext,
    interrupt: &Interrupt,
) -> Result<(Vec<DoctorCheck>, Dollars)> {
    let hub = context.hub.as_ref();
    let recipe = Recipe::find(recipes::DEFAULT, hub, &context.checkout)?;
    let selection = loom::model_selection_for(&TaskFlags::default(), &Config::load(hub)?, &recipe);
    let models = selection.models_of_clients(recipe.graph.rows().iter().map(|row| row.name.0.as_str()));
    let mut checks = Vec::new();
    let mut total = Dollars::default();
    for spec in models {
        let name = format!("{} live", ModelSpec { effort: None, ..spec.clone() });
        log::info!("asking {spec} for a tiny step");
        match solo::run_live_check(machine, context, &[spec], interrupt) {
            Ok(UsageAndCost { usage, cost }) => {
                total = total + cost;
                let tokens = format!("{} tokens in, {} out", usage.all_input_tokens(), usage.output_tokens);
                checks.push(DoctorCheck::new(&name, DoctorCheckStatus::Ok, format!("a step cost {cost} ({tokens})")));
            }
            Err(error) if error.code == ErrorCode::Paused => return Err(error),
            Err(error) if error.code == ErrorCode::Waiting => {
                checks.push(DoctorCheck::of(&name, Err(error), DoctorCheckStatus::Warning))
            }
            Err(error) => checks.push(DoctorCheck::of(&name, Err(error), DoctorCheckStatus::Fault)),
        }
    }
    if checks.is_empty() {
        checks.push(DoctorCheck::new("live", DoctorCheckStatus::Skipped, "no role uses a client"));
    }
    Ok((checks, total))
}
