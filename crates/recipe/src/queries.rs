//! The queries that the rest of lyx makes of a recipe. Each answer follows from the rows' descriptors.

use std::path::PathBuf;

use formats::{FileFaults, did_you_mean};
use shed::{Row, RowName};
use shuttle::{Brief, ReviewSubject, Role, StencilSet, TaskDocument};
use sys::{Error, ErrorCode, Result};

use crate::{Recipe, RecipeEnding, RowDescriptor, RowWork};

impl<E> Recipe<E> {
    /// Returns the descriptor of the row with this name, if the recipe has such a row.
    pub fn descriptor(&self, row: &RowName) -> Option<&RowDescriptor> {
        self.graph.row(row).map(|row| &row.work.descriptor)
    }

    /// Returns the descriptors of all rows, in the file's order.
    pub fn descriptors(&self) -> impl Iterator<Item = &RowDescriptor> + Clone {
        self.graph.rows().iter().map(|row| &row.work.descriptor)
    }

    /// Returns the first row in the file whose descriptor satisfies `is_wanted`.
    pub fn first_row(&self, is_wanted: impl Fn(&RowDescriptor) -> bool) -> Option<&Row<RowWork<E>>> {
        self.graph.rows().iter().find(|row| is_wanted(&row.work.descriptor))
    }

    /// Returns the first row that has the cards implemented.
    pub fn implementing_row(&self) -> Option<&Row<RowWork<E>>> {
        self.first_row(|row| row.implements_cards)
    }

    /// Returns the rows to which a run goes back once a person has edited `document`, with its validators first.
    pub fn rows_to_repeat_for(&self, document: TaskDocument) -> Vec<&Row<RowWork<E>>> {
        let mut rows = Vec::from_iter(self.graph.rows());
        rows.retain(|row| row.work.descriptor.on_resume.repeats_after_edit_of == Some(document));
        rows.sort_by_key(|row| row.work.descriptor.validates.is_none());
        rows
    }

    /// Returns whether a run of this recipe can end in a landing, here or in a recipe that it chooses.
    pub fn lands(&self) -> bool {
        self.descriptors().any(|row| row.ending.is_some())
    }

    /// Returns whether this recipe only chooses another recipe.
    pub fn is_a_router(&self) -> bool {
        self.descriptors().any(|row| row.ending == Some(RecipeEnding::ChoosesRecipe))
    }

    /// Returns the row at which a run enters this recipe after it has been through another recipe's Preflight.
    pub fn entry_after_preflight(&self) -> &Row<RowWork<E>> {
        let entry = self.graph.first_row();
        let next = entry.on_done.as_ref().filter(|_| entry.work.descriptor.tries_the_base);
        next.and_then(|next| self.graph.row(next)).unwrap_or(entry)
    }

    /// Returns the segment and the rubric of each review of the code.
    pub fn code_reviews(&self) -> impl Iterator<Item = (&str, &str)> {
        self.graph.rows().iter().filter_map(|row| {
            let review = row.work.descriptor.judging().filter(|review| review.subject == ReviewSubject::Code)?;
            Some((row.segment.as_deref()?, review.rubric.as_str()))
        })
    }

    /// Returns a made-up brief for each prompt that a run of this recipe may need, with which to test the stencils.
    pub fn sample_briefs(&self) -> Vec<Brief> {
        let reviews = self.descriptors().filter_map(|row| row.review.as_ref());
        let mut reviews = Vec::from_iter(reviews.map(|review| (review.subject.to_string(), review.rubric.clone())));
        reviews.dedup();
        let mut briefs = StencilSet::samples(&reviews);

        let with_a_path = |name: &String| (name.clone(), PathBuf::from("/sample"));
        let own_rows = self.descriptors().filter_map(|row| Some((row.custom_prompt.as_ref()?, &row.writes)));
        for (prompt, writes) in own_rows.clone() {
            let mut brief = prompt.fill(Brief { may_edit: prompt.may_edit, ..Brief::sample(Role::Agent) });
            brief.outputs.extend(writes.iter().map(with_a_path));
            briefs.push(brief);
        }
        for brief in &mut briefs {
            brief.inputs.extend(own_rows.clone().flat_map(|(_, writes)| writes).map(with_a_path));
        }
        briefs
    }

    /// Returns the faults that would stop a run half way: inputs that no row writes in time, and stencils that do not
    /// exist. `has` says whether the task starts with the document or artifact of a given name.
    pub fn missing_inputs_and_stencils(&self, stencils: &StencilSet, has: impl Fn(&str) -> bool) -> FileFaults {
        let lacking = self.missing_inputs.iter().filter(|(artifact, _)| !has(artifact));
        let missing = self.stencil_uses.iter().filter(|(name, _)| stencils.source(name) == Ok(None));
        FileFaults(lacking.chain(missing).map(|(_, fault)| fault.clone()).collect())
    }

    /// Fails unless a run at `from` is sure to come to the row `name`, in any letter case, before it is done.
    pub fn require_ahead(&self, from: &RowName, name: &str) -> Result<()> {
        let route = std::iter::successors(self.graph.row(from), |row| self.graph.row(row.on_done.as_ref()?));
        let ahead: Vec<&str> = route.map(|row| row.name.0.as_str()).collect();
        if ahead.iter().any(|row| row.eq_ignore_ascii_case(name)) {
            return Ok(());
        }
        let message = format!("`{name}` is no row that lies ahead of the run; {}", did_you_mean(name, &ahead));
        Err(Error::new(ErrorCode::BadInput, message).hint(format!("these do: {}", ahead.join(", "))))
    }
}
