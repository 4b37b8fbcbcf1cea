use shuttle::TaskDocument;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

pub fn run(context: &Context, document: TaskDocument) -> Result<Reply> {
    let pair = context.pair()?;
    let faults = steering::operate::validate(&pair, document)?;
    let hint = format!("edit {}", pair.weft.join(document.path()).display());
    Ok(crate::verbs::faults::report(&faults, &format!("The {document} is valid."), hint)?.with("task", &pair.slug))
}
