use serde_json::json;
use shuttle::Document;
use sys::{Code, Result};

use crate::context::Context;
use crate::output::Reply;
use crate::screen::Screen;

pub fn run(context: &Context, document: Document) -> Result<Reply> {
    let pair = context.pair()?;
    let faults = loom::operate::validate(&pair, document)?;
    let hint = format!("edit {}", pair.weft.join(document.path()).display());
    let error = (!faults.0.is_empty()).then(|| faults.clone().into_error(Code::Invalid).hint(hint));
    let screen = match &error {
        Some(error) => Screen::default().error(error),
        None => Screen::default().line(format_args!("The {document} is valid.")),
    };
    Ok(Reply::new(json!({ "task": pair.slug, "faults": faults }), screen)?.failing(error))
}
