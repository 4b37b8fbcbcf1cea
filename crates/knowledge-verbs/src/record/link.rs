//! `lyx record link` and `unlink`.

use fabric::FolderContext;
use records::{LinkRelation, ProjectCode, RecordId, RecordStoreWriter};
use sys::{Error, Result};
use terminal::arguments::one_of;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

// The arguments of `lyx record link`, which ties a record to code or to other records.
#[derive(clap::Args)]
pub struct RecordLinkArguments {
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

// The arguments of `lyx record unlink`, which removes a record's tie to code or to another record.
#[derive(clap::Args)]
pub struct RecordUnlinkArguments {
    /// The record, as `record list` names it
    id: String,
    /// A path means all that is tied in it
    #[arg(value_name = "PATH[::SYMBOL]|ID")]
    other: String,
}

/// A helper that ties a record to whatever the user has named, which is either another record or a place in the code.
pub struct RecordLinker<'a> {
    context: &'a CommandContext,
    folder_context: FolderContext,
    code: ProjectCode,
    /// Whether a requirement may be tied to code only through a spec, as the hub's setting `require_spec` says.
    needs_spec: bool,
}

impl<'a> RecordLinker<'a> {
    pub fn new(context: &'a CommandContext) -> Result<Self> {
        let folder_context = context.folder_context_of_local_task()?;
        let needs_spec = settings::config::records_of(folder_context.hub.as_ref())?.require_spec;
        Ok(Self { context, code: ProjectCode::in_worktree(&folder_context.checkout), folder_context, needs_spec })
    }

    /// Ties the record `id` to `other`, and returns that record's full id. `other` is taken for a record if it looks
    /// like an id and no file has that name; otherwise it is taken for code.
    pub fn link(
        &self,
        writer: &mut RecordStoreWriter,
        id: &str,
        other: &str,
        relation: Option<LinkRelation>,
    ) -> Result<RecordId> {
        let target = super::parse_code_target(self.context, &self.folder_context, other)?;
        let is_id = other.parse::<RecordId>().is_ok() && (other.contains('-') || writer.catalog.require(other).is_ok());
        if is_id && !self.folder_context.checkout.join(&target.path).exists() {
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

impl RecordLinkArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let linker = RecordLinker::new(context)?;
        super::change_and_show(context, "Link", |writer| {
            self.others
                .iter()
                .try_fold(RecordId::default(), |_, other| linker.link(writer, &self.id, other, self.relation))
        })
    }
}

impl RecordUnlinkArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let targets =
            [super::parse_code_target(context, &context.folder_context_of_task()?, &self.other), self.other.parse()];
        super::change_and_show(context, "Unlink", |writer| {
            writer.unlink(&self.id, &self.other, &Vec::from_iter(targets.into_iter().flatten()))
        })
    }
}
