use formats::ReviewSeverity;
use status::{Item, Stage, TaskState};

/// How a piece of text stands out. The words always say as much without it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    Plain,
    Strong,
    Dim,
    Active,
    Good,
    Warning,
    Bad,
}

impl Tone {
    pub fn of_state(state: TaskState) -> Self {
        match state {
            TaskState::Done => Self::Good,
            TaskState::Running => Self::Active,
            TaskState::Paused | TaskState::Waiting | TaskState::Interrupted => Self::Warning,
            TaskState::Blocked | TaskState::Failed => Self::Bad,
        }
    }

    pub fn of_stage(stage: Stage, needs_a_person: bool) -> Self {
        match stage {
            Stage::Broken | Stage::Run(TaskState::Blocked | TaskState::Failed) => Self::Bad,
            _ if needs_a_person => Self::Warning,
            Stage::Run(state @ (TaskState::Done | TaskState::Running)) => Self::of_state(state),
            _ => Self::Plain,
        }
    }

    pub fn of_item(item: &Item) -> Self {
        Self::of_stage(item.status, item.needs_a_person)
    }

    pub(crate) fn of_severity(severity: ReviewSeverity) -> Self {
        match severity {
            ReviewSeverity::Blocking => Self::Bad,
            ReviewSeverity::Medium => Self::Warning,
            ReviewSeverity::Low | ReviewSeverity::Nit => Self::Dim,
        }
    }

    pub(crate) fn class(self) -> &'static str {
        self.into()
    }
}
