use std::path::PathBuf;

use status::Status;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

#[derive(clap::Args)]
pub struct Reject {
    /// What is wrong with the change
    #[arg(required_unless_present = "file")]
    why: Option<String>,
    /// Read it from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "why")]
    file: Option<PathBuf>,
}

impl Reject {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let why = context.words(self.why.as_deref(), self.file.as_deref(), "reason")?.unwrap_or_default();
        let pair = context.pair()?;
        context.require_operator(&pair.hub)?;
        steering::approval::reject(&pair, &why)?;
        super::status::brief(&Status::read(&pair)?)
    }
}
