//! The `Route` engine: has a model propose the recipe, and is done once the task has that one in place of this.

use std::collections::BTreeMap;

use formats::yaml::{Fields, Value};
use gateway::{Assignment, Gateway};
use recipe::{Descriptor, EngineType, Key, Phase, RecipeEnding, ValueType};
use shed::{Flow, Outcome, Stop};
use shuttle::Role;
use sys::Result;
use task::StepId;
use task::weft::RECIPE;

use super::{AnyEngine, Engine, Recipe, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> = EngineType { name: "Route", keys: KEYS, read };

/// A row that has a model propose the recipe, and is done once the task has that one in place of this.
#[derive(Debug)]
struct Route {
    /// The least confidence at which a proposal is taken.
    threshold: f64,
}

impl Engine for Route {
    fn describe(&self) -> Descriptor {
        Descriptor { phase: Some(Phase::Preflight), ending: Some(RecipeEnding::ChoosesRecipe), ..Descriptor::default() }
    }

    fn run(&self, visit: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        let row = &visit.row.name;
        let threshold = self.threshold;
        let parse = |(name, text): (&String, &String)| Ok((name.clone(), Recipe::parse(name.as_ref(), text.clone())?));
        let choices: BTreeMap<String, Recipe> = context.task.rules.choices.iter().map(parse).collect::<Result<_>>()?;
        let round = u32::try_from(context.task.amendments.len() + 1).unwrap_or(1);
        let mut assignment = Assignment::new(StepId::new(format!("{row}-{round}")), Role::Route, round);
        assignment.brief.recipes = choices.iter().map(|(name, it)| (name.clone(), it.description.clone())).collect();
        let route = gateway.insist(&assignment)?.route()?;

        let name = sys::text::shorten(&route.recipe, 64);
        let confidence = route.confidence;
        let reason = match choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(&route.recipe)) {
            Some((name, recipe)) if confidence >= threshold => {
                log::info!("the recipe is `{name}`, proposed with a confidence of {confidence}");
                gateway.write(RECIPE, recipe.text.as_str());
                return Ok(Outcome::Done);
            }
            Some(_) => format!("the recipe `{name}` was proposed with a confidence of {confidence}, below {threshold}"),
            None => format!("the recipe `{name}` was proposed, and there is none of that name"),
        };
        let stop = Stop::because(reason).with(Some(route.reasoning).filter(|text| !text.is_empty()));
        let command = gateway.command("run --recipe NAME");
        let names = sys::text::list_first_few(choices.keys());
        Ok(Outcome::Stuck(stop.hint(format!("choose one of {names}: {command}"))))
    }
}

const DEFAULT_THRESHOLD: f64 = 0.7;
const KEYS: &[Key] =
    &[Key::optional("threshold", ValueType::Fraction, "The least confidence at which a proposal is taken.")];

fn read(config: &Fields<'_>) -> Option<AnyEngine> {
    let threshold = config.get("threshold").and_then(Value::fraction).unwrap_or(DEFAULT_THRESHOLD);
    Some(AnyEngine::new(Route { threshold }))
}
