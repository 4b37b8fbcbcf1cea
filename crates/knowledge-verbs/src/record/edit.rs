//! `lyx record edit`, and the flags that it shares with `record add`.

use std::path::PathBuf;

use records::{Record, RecordId, RecordStore};
use sys::Result;
use terminal::context::CommandContext;
use terminal::editor;
use terminal::output::CommandReply;

// The flags of `record add` and `record edit` that set a record's optional fields, such as its rationale and its tags.
// An empty value unsets a field, except that a source can only be added.
#[derive(clap::Args, Default, PartialEq)]
pub struct RecordFieldFlags {
    /// Why it must hold
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    rationale: Option<String>,
    /// How to tell that it is met. Repeat it for more
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    criterion: Vec<String>,
    /// A command that passes if it is met, run from the project's top
    #[arg(long, value_name = "CMD")]
    test: Option<String>,
    /// A word to find it by. Repeat it for more
    #[arg(long, value_name = "WORD", value_delimiter = ',')]
    tag: Vec<String>,
    /// Where it comes from, such as an issue's address
    #[arg(long, value_name = "TEXT")]
    source: Option<String>,
    /// Keep it out of exports and generated docs
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    private: Option<bool>,
}

// The arguments of `lyx record edit`, which changes a record by flags, or else opens it in the user's editor.
#[derive(clap::Args)]
pub struct RecordEditArguments {
    /// The record, as `record list` names it
    id: String,
    /// Its new words. The code that is tied to it is drift until you confirm that
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,
    /// Read the text from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "text")]
    file: Option<PathBuf>,
    #[command(flatten)]
    fields: RecordFieldFlags,
}

impl RecordFieldFlags {
    /// Sets those fields of `record` for which a flag was given.
    pub fn apply(&self, record: &mut Record) {
        let given =
            |texts: &[String]| Vec::from_iter(texts.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()));
        let own = &mut record.own;
        self.rationale.iter().for_each(|text| own.rationale = text.trim().to_owned());
        self.test.iter().for_each(|_| own.test = given(self.test.as_slice()).pop());
        own.private = self.private.unwrap_or(own.private);
        if !self.criterion.is_empty() {
            own.criteria = given(&self.criterion);
        }
        if !self.tag.is_empty() {
            record.set_tags(&given(&self.tag));
        }
        given(self.source.as_slice()).iter().for_each(|source| record.add_source(source));
    }
}

impl RecordEditArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let text = context.text_argument(self.text.as_deref(), self.file.as_deref(), "text")?;
        if text.is_none() && self.fields == RecordFieldFlags::default() {
            let store = RecordStore::of(&context.hub().and_then(|_| context.hub_for_changes())?);
            let read = || store.catalog()?.require(&self.id).map(|record| record.id.clone());
            // A record whose file is broken is not in the catalog, and can still be opened by its id.
            let id = read().or_else(|error| {
                self.id.parse::<RecordId>().ok().filter(|id| store.file_of(id).exists()).ok_or(error)
            })?;
            editor::edit(&context.machine, &store.file_of(&id), read)?;
        }
        super::change_and_show(context, "Edit", |writer| {
            writer.change(&self.id, |record, _| {
                record.text = text.unwrap_or(std::mem::take(&mut record.text));
                self.fields.apply(record);
                Ok(())
            })
        })
    }
}
