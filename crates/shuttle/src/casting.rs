//! Which model answers which step.

use std::collections::BTreeMap;

use formats::yaml::same_word;

use crate::{Choice, EngineName, Model, Role, Spec};

/// Every setting that names a model, from the most general to the most particular.
#[derive(Debug, Clone, Default)]
pub struct Casting {
    pub layers: Vec<(Layer, Choice)>,
    pub aliases: BTreeMap<String, Model>,
}

/// The steps that a setting is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Layer {
    All,
    Role(Role),
    Row(String),
}

impl Casting {
    /// The model for a step, followed by its fallbacks.
    pub fn cast(&self, role: Role, row: &str) -> Vec<Spec> {
        // Implementers are copies of the master, and share its cache only if they share its model.
        let role = if role == Role::Master { Role::Implement } else { role };
        let covers = |layer: &Layer| match layer {
            Layer::All => true,
            Layer::Role(its) => *its == role,
            Layer::Row(its) => its == row,
        };
        let (mut first, mut fallbacks) = (Spec::of(EngineName::Claude), &[][..]);
        let mut general = first.clone();
        for (layer, choice) in self.layers.iter().filter(|(layer, _)| covers(layer)) {
            (first, fallbacks) = (self.apply(&first, &choice.first), &choice.fallbacks);
            if *layer == Layer::All {
                general = self.apply(&general, &choice.first);
                // A model that is named for all steps is not one of the engine that a single role was given.
                if choice.first.name.is_some() && first.engine != general.engine {
                    first = general.clone();
                }
            }
        }
        [first.clone()].into_iter().chain(fallbacks.iter().map(|model| self.apply(&first, model))).collect()
    }

    fn apply(&self, base: &Spec, model: &Model) -> Spec {
        let is_meant = |alias: &&String| model.name.as_ref().is_some_and(|name| same_word(alias, name));
        match self.aliases.iter().find(|(alias, _)| is_meant(alias)) {
            Some((_, meaning)) => {
                let base = base.with(&Model { engine: model.engine, ..Model::default() }).with(meaning);
                Spec { effort: model.effort.clone().or(base.effort.clone()), ..base }
            }
            None => base.with(model),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_more_particular_setting_wins_and_takes_the_rest_from_the_general_one() {
        let layers = [
            (Layer::All, "opus@low, sonnet"),
            (Layer::Role(Role::Judge), "deep@high, claude"),
            (Layer::Role(Role::Implement), "haiku"),
            (Layer::Row("Plan-Bouncer".into()), "@max"),
        ];
        let casting = Casting {
            layers: layers.map(|(layer, choice)| (layer, choice.parse().unwrap())).into(),
            aliases: [("deep".to_owned(), "codex:big@medium".parse().unwrap())].into(),
        };
        let cast = |role, row| Vec::from_iter(casting.cast(role, row).iter().map(Spec::to_string)).join(" ");
        assert_eq!(cast(Role::Plan, "Plan-Write"), "claude:opus@low claude:sonnet@low");
        assert_eq!(cast(Role::Judge, "Webster-Bouncer"), "codex:big@high claude");
        assert_eq!(cast(Role::Judge, "Plan-Bouncer"), "codex:big@max");
        assert_eq!(cast(Role::Master, "Webster"), "claude:haiku@low");
    }

    #[test]
    fn a_model_for_all_steps_does_not_take_its_engine_from_one_role() {
        let judge = |layer, typed: &str| {
            let layers = [(Layer::Role(Role::Judge), "codex:big"), (layer, typed)];
            let layers = layers.map(|(layer, choice)| (layer, choice.parse().unwrap())).into();
            Casting { layers, ..Casting::default() }.cast(Role::Judge, "")[0].to_string()
        };
        assert_eq!(judge(Layer::All, "opus"), "claude:opus");
        assert_eq!(judge(Layer::All, "@high"), "codex:big@high");
        assert_eq!(judge(Layer::Role(Role::Judge), "small"), "codex:small");
    }
}
