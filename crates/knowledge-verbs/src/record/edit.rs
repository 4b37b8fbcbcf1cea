use std::path::PathBuf;

use records::{Record, RecordId, RecordStore};
use sys::Result;
use terminal::context::Context;
use terminal::editor;
use terminal::output::Reply;

// A doc comment would take the place of the verbs' own. An empty value unsets.
#[derive(clap::Args, Default, PartialEq)]
pub struct Fields {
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

#[derive(clap::Args)]
pub struct Edit {
    /// The record, as `record list` names it
    id: String,
    /// Its new words. The code that is tied to it is drift until you confirm that
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,
    /// Read the text from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "text")]
    file: Option<PathBuf>,
    #[command(flatten)]
    fields: Fields,
}

impl Fields {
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

impl Edit {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let text = context.words(self.text.as_deref(), self.file.as_deref(), "text")?;
        if text.is_none() && self.fields == Fields::default() {
            let library = RecordStore::of(&context.hub().and_then(|_| context.own_hub())?);
            let read = || library.catalog()?.require(&self.id).map(|record| record.id.clone());
            // A file that is broken can be opened too.
            let id = read().or_else(|error| {
                self.id.parse::<RecordId>().ok().filter(|id| library.file_of(id).exists()).ok_or(error)
            })?;
            editor::edit(&context.machine, &library.file_of(&id), read)?;
        }
        super::change(context, "Edit", |writer| {
            writer.change(&self.id, |record, _| {
                record.text = text.unwrap_or(std::mem::take(&mut record.text));
                self.fields.apply(record);
                Ok(())
            })
        })
    }
}
