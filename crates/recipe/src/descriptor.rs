//! What an engine says of a row, so that no other code needs to know which engine it is.

use serde::Serialize;
use shuttle::{Brief, ReviewSubject, TaskDocument};

/// All that the rest of lyx knows of a row's work: what it needs and writes, its phase, how it is resumed, and which
/// part it plays in a run. The default is a row that plays no special part.
#[derive(Debug, Clone, Default)]
pub struct Descriptor {
    /// `None` for an operator's own work, which belongs to the phase of the row before it.
    pub phase: Option<Phase>,
    /// The documents and artifacts that an earlier row must have written, by name.
    pub needs: Vec<String>,
    /// The document or artifact that the row writes.
    pub writes: Option<String>,
    /// The document that the row checks. It is stuck where that is missing or faulty.
    pub validates: Option<TaskDocument>,
    pub on_resume: OnResume,
    /// Set if no row of this recipe can follow it.
    pub ending: Option<RecipeEnding>,
    /// Whether it tries the task's commands on the base, and so finds the faults that every task would meet.
    pub tries_the_base: bool,
    /// Set if it puts the cards in order.
    pub orders_cards_from: Option<CardSource>,
    /// Whether it has the cards implemented.
    pub implements_cards: bool,
    pub review: Option<ReviewPart>,
    /// A command of the row's that must also pass on the tree that lands.
    pub gate_command: Option<String>,
    /// Set if it waits for a person to approve something.
    pub approval: Option<ApprovalSubject>,
    /// Set if the recipe says what the row's agent is to do.
    pub own_prompt: Option<OwnPrompt>,
}

/// A stage of a run, by which the views group its rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Preflight,
    Discussion,
    Plan,
    Decompose,
    Execute,
    Review,
    Publish,
}

/// What the driver does for a row when a stopped run goes on.
#[derive(Debug, Clone, Copy, Default)]
pub struct OnResume {
    pub set_up: SetUpBy,
    /// If a person has edited this document meanwhile, a run that has passed the row goes back to it.
    pub repeats_after_edit_of: Option<TaskDocument>,
}

/// Who runs the set-up commands in a worktree that lacks them, when a run is resumed at a row.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SetUpBy {
    /// The driver does, before the row, and also tries a verify command that the operator has corrected.
    #[default]
    Driver,
    /// The row does both itself.
    Row,
    /// In a task with several lanes, the row does so for each batch, since a card may be why the set-up fails.
    RowInLanes,
}

/// How a row brings its recipe to an end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecipeEnding {
    Lands,
    /// The run goes on in another recipe.
    ChoosesRecipe,
}

/// Where a task's cards come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum CardSource {
    Plan,
    /// lyx makes a plan whose only card is the task's intent.
    Intent,
}

/// A row's part in a review segment.
#[derive(Debug, Clone)]
pub struct ReviewPart {
    pub side: ReviewSide,
    pub subject: ReviewSubject,
    /// The name of the stencil to judge by.
    pub rubric: String,
}

/// The two sides of a review.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReviewSide {
    Judge,
    /// It answers the findings and always hands back to the judge, so it is never done, and its bounce finds no fault.
    Mender,
}

/// What a row puts before a person for approval.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ApprovalSubject {
    Code,
    /// A document or an artifact, by its name.
    Text(String),
}

/// What a recipe tells the agent of one of its own rows.
#[derive(Debug, Clone)]
pub struct OwnPrompt {
    /// The stencil that says what to do.
    pub stencil: Option<String>,
    /// What to do, in plain text.
    pub instructions: Option<String>,
    /// Whether the agent may change the code.
    pub may_edit: bool,
}

impl Descriptor {
    /// The row's review, if it is that review's judge.
    pub fn judging(&self) -> Option<&ReviewPart> {
        self.review.as_ref().filter(|review| review.side == ReviewSide::Judge)
    }

    pub fn is_a_mender(&self) -> bool {
        self.review.as_ref().is_some_and(|review| review.side == ReviewSide::Mender)
    }

    pub fn approves_code(&self) -> bool {
        self.approval == Some(ApprovalSubject::Code)
    }

    /// Whether an agent writes the plan in this row.
    pub fn is_a_planner(&self) -> bool {
        self.writes == Some(TaskDocument::Plan.to_string()) && self.orders_cards_from.is_none()
    }
}

impl OwnPrompt {
    /// Returns `brief` with this stencil and these instructions.
    pub fn fill(&self, brief: Brief) -> Brief {
        let stencil = self.stencil.clone().unwrap_or_default();
        let instructions = self.instructions.clone().unwrap_or_default();
        Brief { stencil, instructions, ..brief }
    }
}
