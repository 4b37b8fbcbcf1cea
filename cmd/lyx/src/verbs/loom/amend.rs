use loom::Status;
use sys::{Code, Error, Result};

use super::status;
use crate::context::Context;
use crate::output::Reply;

#[derive(clap::Args)]
pub struct Amend {
    /// What to add to the intent
    text: String,
}

impl Amend {
    pub fn run(self, context: &Context) -> Result<Reply> {
        if self.text.trim().is_empty() {
            return Err(Error::new(Code::Usage, "the amendment is empty").hint("lyx loom amend \"WHAT TO ADD\""));
        }
        let pair = context.pair()?;
        loom::operate::amend(&pair, self.text.trim())?;
        status::brief(&Status::read(&pair)?)
    }
}
