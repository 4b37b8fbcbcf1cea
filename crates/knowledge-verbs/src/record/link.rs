use fabric::FolderContext;
use records::{LinkRelation, ProjectCode, RecordId, RecordStoreWriter};
use sys::{Error, Result};
use terminal::arguments::one_of;
use terminal::context::Context;
use terminal::output::Reply;

#[derive(clap::Args)]
pub struct Link {
    /// The record, as `record list` names it
    id: String,
    /// A file, a folder, a symbol such as src/cart.py::Cart.total, lines such as Makefile:10-20, or another record
    #[arg(value_name = "PATH[::SYMBOL]|ID", required = true)]
    others: Vec<String>,
    /// What it is to the other record [default: implements for a spec, validates for a test spec, supports for a
    /// finding, else derived_from]
    #[arg(long = "as", value_name = "RELATION", value_parser = one_of::<LinkRelation>())]
    relation: Option<LinkRelation>,
}

#[derive(clap::Args)]
pub struct Unlink {
    /// The record, as `record list` names it
    id: String,
    /// A path means all that is tied in it
    #[arg(value_name = "PATH[::SYMBOL]|ID")]
    other: String,
}

pub struct Linker<'a> {
    context: &'a Context,
    place: FolderContext,
    code: ProjectCode,
    needs_spec: bool,
}

impl<'a> Linker<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        let place = context.place_here()?;
        let needs_spec = settings::config::records_of(place.hub.as_ref())?.require_spec;
        Ok(Self { context, code: ProjectCode::in_worktree(&place.checkout), place, needs_spec })
    }

    /// `other` is a record if it looks like an id, and no file has that name.
    pub fn link(
        &self,
        writer: &mut RecordStoreWriter,
        id: &str,
        other: &str,
        relation: Option<LinkRelation>,
    ) -> Result<RecordId> {
        let target = super::target(self.context, &self.place, other)?;
        let is_id = other.parse::<RecordId>().is_ok() && (other.contains('-') || writer.catalog.require(other).is_ok());
        if is_id && !self.place.checkout.join(&target.path).exists() {
            return writer.relate(id, other, relation);
        }
        if relation.is_some() {
            return Err(
                Error::new(sys::ErrorCode::Usage, format!("`{other}` is no record")).hint("for code, leave --as out")
            );
        }
        writer.anchor(id, &self.code, &target, self.needs_spec)
    }
}

impl Link {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let linker = Linker::new(context)?;
        super::change(context, "Link", |writer| {
            self.others
                .iter()
                .try_fold(RecordId::default(), |_, other| linker.link(writer, &self.id, other, self.relation))
        })
    }
}

impl Unlink {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let targets = [super::target(context, &context.place_of_task()?, &self.other), self.other.parse()];
        super::change(context, "Unlink", |writer| {
            writer.unlink(&self.id, &self.other, &Vec::from_iter(targets.into_iter().flatten()))
        })
    }
}
