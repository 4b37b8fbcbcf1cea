//! `lyx record docs`.

use std::path::PathBuf;

use records::RecordStore;
use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;
use views::recorded::docs::RecordDocsUpdate;

// The arguments of `lyx record docs`, which generates Markdown pages such as REQUIREMENTS.md from the records.
#[derive(clap::Args)]
pub struct RecordDocsArguments {
    /// The folder to write them in [default: the project's top]
    #[arg(long = "into", alias = "out", value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write nothing, and exit 1 if a page is behind
    #[arg(long)]
    check: bool,
    /// Also the private records, and those that look as if they held a secret
    #[arg(long)]
    include_private: bool,
}

impl RecordDocsArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context_of_local_task()?;
        let mut catalog = RecordStore::of(folder_context.require_hub()?).catalog()?;
        catalog
            .faults
            .clone()
            .into_result(Some(()))
            .map_err(|faults| faults.into_error(ErrorCode::Invalid).hint("mend that file, or delete it"))?;
        let withheld = if self.include_private { Vec::new() } else { catalog.remove_withheld() };
        let folder = self.out.map_or(folder_context.checkout, |out| context.folder.join(out));
        let revision = RecordDocsUpdate::of(&catalog, &folder)?;
        let changed = [&revision.written[..], &revision.removed].concat().join(", ");
        (!self.check).then(|| revision.apply(&folder)).transpose()?;
        let error = (self.check && !changed.is_empty())
            .then(|| Error::new(ErrorCode::Invalid, format!("behind the records: {changed}")).hint("lyx record docs"));
        let screen = match &error {
            Some(error) => ScreenText::default().error(error),
            None if changed.is_empty() => ScreenText::default().line("The pages are up to date."),
            None => ScreenText::default().line(format_args!("Brought up to date in {}: {changed}", folder.display())),
        };
        let screen = super::exchange::with_withheld(screen, &Vec::from_iter(withheld.iter().map(ToString::to_string)));
        Ok(CommandReply::new(&revision, screen)?.with("withheld", withheld).with_error(error))
    }
}
