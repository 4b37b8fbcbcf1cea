//! The reply of a verb that checks files.

use formats::FileFaults;
use serde_json::json;
use sys::{ErrorCode, Result};
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

/// Returns a reply that lists `faults` and fails with `hint`, or that says `if_none` if there is no fault.
pub fn faults_reply(faults: &FileFaults, if_none: &str, hint: impl Into<String>) -> Result<CommandReply> {
    let error = (!faults.0.is_empty()).then(|| faults.clone().into_error(ErrorCode::Invalid).hint(hint));
    let screen =
        error.as_ref().map_or_else(|| ScreenText::default().line(if_none), |error| ScreenText::default().error(error));
    Ok(CommandReply::new(json!({ "faults": faults }), screen)?.with_error(error))
}
