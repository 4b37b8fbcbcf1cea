use std::path::PathBuf;

use status::Status;
use sys::{Error, ErrorCode, Result};
use terminal::context::Context;
use terminal::output::Reply;

#[derive(clap::Args)]
pub struct Amend {
    /// What to add to the intent
    #[arg(required_unless_present = "file")]
    text: Option<String>,
    /// Read it from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "text")]
    file: Option<PathBuf>,
}

impl Amend {
    pub fn run(self, context: &Context) -> Result<Reply> {
        if self.text.as_ref().is_some_and(|text| text.trim().is_empty()) {
            return Err(Error::new(ErrorCode::Usage, "the amendment is empty").hint("lyx loom amend \"WHAT TO ADD\""));
        }
        let text = context.words(self.text.as_deref(), self.file.as_deref(), "amendment")?;
        let pair = context.pair()?;
        steering::operate::amend(&pair, &text.unwrap_or_default())?;
        super::status::brief(&Status::read(&pair)?)
    }
}
