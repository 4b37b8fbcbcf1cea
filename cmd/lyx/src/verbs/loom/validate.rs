//! `lyx loom validate-discussion` and `validate-plan`, which check a task's document as it is on disk.

use shuttle::TaskDocument;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

pub fn run(context: &CommandContext, document: TaskDocument) -> Result<CommandReply> {
    let pair = context.pair()?;
    let faults = steering::operate::validate(&pair, document)?;
    let hint = format!("edit {}", pair.weft.join(document.path()).display());
    Ok(crate::verbs::faults::faults_reply(&faults, &format!("The {document} is valid."), hint)?
        .with("task", &pair.slug))
}
