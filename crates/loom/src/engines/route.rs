//! The `Route` engine: has a model propose a recipe for the task, which then replaces the recipe that this row is in.

use std::collections::BTreeMap;

use formats::yaml::{YamlMapping, YamlValue};
use gateway::{AgentAssignment, Gateway};
use recipe::{EngineType, RecipeEnding, RecipeKey, RecipeValueType, RowDescriptor, RunPhase};
use shed::{Flow, RowOutcome, Stop};
use shuttle::Role;
use sys::Result;
use task::StepId;
use task::weft::RECIPE;

use super::{AnyRowEngine, Recipe, RowContext, RowEngine, RowVisit};

pub(super) const ENGINE: EngineType<AnyRowEngine> = EngineType { name: "Route", keys: KEYS, read };

/// A recipe's row that has a model propose a recipe for the task, which then replaces the recipe that this row is in.
#[derive(Debug)]
struct RouteRow {
    /// The least confidence at which a proposal is taken.
    threshold: f64,
}

impl RowEngine for RouteRow {
    fn describe(&self) -> RowDescriptor {
        RowDescriptor {
            phase: Some(RunPhase::Preflight),
            ending: Some(RecipeEnding::ChoosesRecipe),
            ..RowDescriptor::default()
        }
    }

    fn run(&self, visit: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<RowOutcome> {
        let row = &visit.row.name;
        let threshold = self.threshold;
        let parse = |(name, text): (&String, &String)| Ok((name.clone(), Recipe::parse(name.as_ref(), text.clone())?));
        let choices: BTreeMap<String, Recipe> = context.task.rules.choices.iter().map(parse).collect::<Result<_>>()?;
        let round = u32::try_from(context.task.amendments.len() + 1).unwrap_or(1);
        let mut assignment = AgentAssignment::new(StepId::new(format!("{row}-{round}")), Role::Route, round);
        assignment.brief.recipes = choices.iter().map(|(name, it)| (name.clone(), it.description.clone())).collect();
        let route = gateway.ask_agent_or_block(&assignment)?.recipe_proposal()?;

        let name = sys::text::shorten(&route.recipe, 64);
        let confidence = route.confidence;
        let reason = match choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(&route.recipe)) {
            Some((name, recipe)) if confidence >= threshold => {
                log::info!("the recipe is `{name}`, proposed with a confidence of {confidence}");
                gateway.write(RECIPE, recipe.text.as_str());
                return Ok(RowOutcome::Done);
            }
            Some(_) => format!("the recipe `{name}` was proposed with a confidence of {confidence}, below {threshold}"),
            None => format!("the recipe `{name}` was proposed, and there is none of that name"),
        };
        let stop = Stop::because(reason).with_findings(Some(route.reasoning).filter(|text| !text.is_empty()));
        let command = gateway.command_for_hint("run --recipe NAME");
        let names = sys::text::list_first_few(choices.keys());
        Ok(RowOutcome::Stuck(stop.hint(format!("choose one of {names}: {command}"))))
    }
}

const DEFAULT_THRESHOLD: f64 = 0.7;
const KEYS: &[RecipeKey] = &[RecipeKey::optional(
    "threshold",
    RecipeValueType::Fraction,
    "The least confidence at which a proposal is taken.",
)];

fn read(config: &YamlMapping<'_>) -> Option<AnyRowEngine> {
    let threshold = config.get("threshold").and_then(YamlValue::fraction).unwrap_or(DEFAULT_THRESHOLD);
    Some(AnyRowEngine::new(RouteRow { threshold }))
}
