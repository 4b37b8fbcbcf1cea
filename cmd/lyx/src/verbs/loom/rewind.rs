use status::Status;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

#[derive(clap::Args)]
pub struct Rewind {
    /// The row or agent step to do next; a row means the first time that it was entered
    #[arg(long, alias = "at", value_name = "ROW|STEP")]
    to: String,
}

impl Rewind {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let pair = context.pair()?;
        let left = steering::course::rewind(&pair, &self.to)?;
        log::info!("the code that it left is kept as {}", left.code);
        left.record
            .iter()
            .for_each(|reference| log::info!("the record that it left is kept in the weft as {reference}"));
        Ok(super::status::brief(&Status::read(&pair)?)?.with("left", left))
    }
}
