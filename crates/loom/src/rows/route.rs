//! Having a model propose the recipe. What a change owes does not depend on which it is.

use std::collections::BTreeMap;

use gateway::{Assignment, Gateway, StepId};
use shed::{Flow, Outcome, RowName, Stop};
use shuttle::Role;
use sys::Result;

use super::Rows;
use crate::Recipe;
use crate::run::RECIPE;

impl Rows {
    /// Done once the task has the chosen recipe in place of this one.
    pub(super) fn route(&self, threshold: f64, row: &RowName, gateway: &mut Gateway) -> Flow<Outcome> {
        let parse = |(name, text): (&String, &String)| Ok((name.clone(), Recipe::parse(name.as_ref(), text.clone())?));
        let choices: BTreeMap<String, Recipe> = self.task.rules.choices.iter().map(parse).collect::<Result<_>>()?;
        let round = u32::try_from(self.task.amendments.len() + 1).unwrap_or(1);
        let mut assignment = Assignment::new(StepId::new(format!("{row}-{round}")), Role::Route, round);
        assignment.brief.recipes = choices.iter().map(|(name, it)| (name.clone(), it.description.clone())).collect();
        let route = gateway.insist(&assignment)?.route()?;

        let name = sys::text::shorten(&route.recipe, 64);
        let confidence = route.confidence;
        let reason = match choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(&route.recipe)) {
            Some((name, recipe)) if confidence >= threshold => {
                log::info!("the recipe is `{name}`, proposed with a confidence of {confidence}");
                gateway.record.store.write(RECIPE, recipe.text.as_str());
                return Ok(Outcome::Done);
            }
            Some(_) => format!("the recipe `{name}` was proposed with a confidence of {confidence}, below {threshold}"),
            None => format!("the recipe `{name}` was proposed, and there is none of that name"),
        };
        let stop = Stop::because(reason).with(Some(route.reasoning).filter(|text| !text.is_empty()));
        let command = gateway.command("run --recipe NAME");
        let names = sys::text::some_of(choices.keys());
        Ok(Outcome::Stuck(stop.hint(format!("choose one of {names}: {command}"))))
    }
}
