//! The reply of a verb that checks files.

use formats::FileFaults;
use serde_json::json;
use sys::{ErrorCode, Result};

use crate::output::Reply;
use crate::screen::Screen;

pub fn report(faults: &FileFaults, if_none: &str, hint: impl Into<String>) -> Result<Reply> {
    let error = (!faults.0.is_empty()).then(|| faults.clone().into_error(ErrorCode::Invalid).hint(hint));
    let screen = error.as_ref().map_or_else(|| Screen::default().line(if_none), |error| Screen::default().error(error));
    Ok(Reply::new(json!({ "faults": faults }), screen)?.failing(error))
}
