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

impl Layer {
    fn covers(&self, role: Role, row: &str) -> bool {
        match self {
            Self::All => true,
            Self::Role(its) => *its == role,
            Self::Row(its) => its == row,
        }
    }
}

impl Casting {
    /// The model for a step, followed by its fallbacks.
    pub fn cast(&self, role: Role, row: &str) -> Vec<Spec> {
        if role == Role::Write {
            return vec![self.local(row).unwrap_or(Spec::of(EngineName::Local))];
        }
        // Implementers are copies of the master, and share its cache only if they share its model.
        let role = if role == Role::Master { Role::Implement } else { role };
        let mut first = Spec::of(EngineName::Claude);
        let mut fallbacks = Vec::new();
        let mut general = first.clone();
        for (layer, choice) in self.layers.iter().filter(|(layer, _)| layer.covers(role, row)) {
            // A local model only writes cards, so for all else the setting is as if it were not named.
            let mut models = [&choice.first].into_iter().chain(&choice.fallbacks).filter(|it| !self.is_local(it));
            let Some(model) = models.next() else { continue };
            first = self.apply(&first, model);
            fallbacks = models.collect();
            if *layer == Layer::All {
                general = self.apply(&general, model);
                // A model that is named for all steps is not one of the engine that a single role was given.
                if model.name.is_some() && first.engine != general.engine {
                    first = general.clone();
                }
            }
        }
        [first.clone()].into_iter().chain(fallbacks.iter().map(|model| self.apply(&first, model))).collect()
    }

    /// The local model that gets the row's small cards first. A model for all steps is the larger one beside it.
    pub fn local(&self, row: &str) -> Option<Spec> {
        let layers = self.layers.iter().filter(|(layer, _)| layer.covers(Role::Implement, row));
        let mut spec = Spec::of(EngineName::Local);
        let mut is_chosen = false;
        for (layer, Choice { first, .. }) in layers {
            spec = if self.is_local(first) { self.apply(&spec, first) } else { spec };
            is_chosen = self.is_local(first) || (is_chosen && *layer == Layer::All);
        }
        is_chosen.then_some(spec)
    }

    fn is_local(&self, model: &Model) -> bool {
        self.apply(&Spec::of(EngineName::Claude), model).engine == EngineName::Local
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
    fn a_local_model_only_writes_and_leaves_every_role_its_larger_one() {
        let cast = |layers: &[(Layer, &str)]| {
            let layers = layers.iter().map(|(layer, choice)| (layer.clone(), choice.parse().unwrap())).collect();
            let casting = Casting { layers, ..Casting::default() };
            let local = casting.local("Webster").map(|it| it.to_string()).unwrap_or_default();
            format!("{local} {}", casting.cast(Role::Implement, "Webster")[0])
        };
        let row = (Layer::Row("Webster".into()), "local");
        let role = Layer::Role(Role::Implement);
        assert_eq!(cast(&[(role.clone(), "local:q:7b, sonnet"), row.clone()]), "local:q:7b claude:sonnet");
        assert_eq!(cast(&[row.clone(), (Layer::All, "command")]), "local command");
        assert_eq!(cast(&[row, (role, "opus")]), " claude:opus");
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
