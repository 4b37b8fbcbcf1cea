use std::path::PathBuf;

use records::RecordStore;
use sys::{Error, ErrorCode, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;
use views::recorded::docs::Revision;

#[derive(clap::Args)]
pub struct Docs {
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

impl Docs {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let place = context.place_here()?;
        let mut catalog = RecordStore::of(place.require_hub()?).catalog()?;
        catalog
            .faults
            .clone()
            .into_result(Some(()))
            .map_err(|faults| faults.into_error(ErrorCode::Invalid).hint("mend that file, or delete it"))?;
        let withheld = if self.include_private { Vec::new() } else { catalog.remove_withheld() };
        let folder = self.out.map_or(place.checkout, |out| context.folder.join(out));
        let revision = Revision::of(&catalog, &folder)?;
        let changed = [&revision.written[..], &revision.removed].concat().join(", ");
        (!self.check).then(|| revision.apply(&folder)).transpose()?;
        let error = (self.check && !changed.is_empty())
            .then(|| Error::new(ErrorCode::Invalid, format!("behind the records: {changed}")).hint("lyx record docs"));
        let screen = match &error {
            Some(error) => Screen::default().error(error),
            None if changed.is_empty() => Screen::default().line("The pages are up to date."),
            None => Screen::default().line(format_args!("Brought up to date in {}: {changed}", folder.display())),
        };
        let screen = super::exchange::with_withheld(screen, &Vec::from_iter(withheld.iter().map(ToString::to_string)));
        Ok(Reply::new(&revision, screen)?.with("withheld", withheld).failing(error))
    }
}
