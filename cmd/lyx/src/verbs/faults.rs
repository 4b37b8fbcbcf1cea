//! The reply of a verb that checks files.

use formats::FileFaults;
use serde_json::json;
use sys::{ErrorCode, Result};
use terminal::output::Reply;
use terminal::screen::Screen;

pub fn report(faults: &FileFaults, if_none: &str, hint: impl Into<String>) -> Result<Reply> {
    let error = (!faults.0.is_empty()).then(|| faults.clone().into_error(ErrorCode::Invalid).hint(hint));
    let screen = error.as_ref().map_or_else(|| Screen::default().line(if_none), |error| Screen::default().error(error));
    Ok(Reply::new(json!({ "faults": faults }), screen)?.failing(error))
}
