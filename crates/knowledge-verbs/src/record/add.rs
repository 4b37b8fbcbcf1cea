//! `lyx record add`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use records::capture::parse_record_line;
use records::{Record, RecordKind};
use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone};

use super::edit::RecordFieldFlags;
use super::link::RecordLinker;

// The arguments of `lyx record add`, which adds one record from a text, or one for each line of stdin.
#[derive(clap::Args)]
pub struct RecordAddArguments {
    /// What must hold [default: a record for each line of stdin, written `REQUIREMENT: domain | text`]
    text: Option<String>,
    /// Read the text from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "text")]
    file: Option<PathBuf>,
    /// requirement, spec, pattern, test_spec, finding, hypothesis, methodology or rule. A rule without code holds for all
    #[arg(long, value_parser = super::parse_kind, default_value = "requirement")]
    kind: RecordKind,
    /// Tie it to this, as `record link` does. Repeat it for more
    #[arg(long, value_name = "ID|PATH[::SYMBOL]")]
    link: Vec<String>,
    #[command(flatten)]
    fields: RecordFieldFlags,
}

impl RecordAddArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let text = context.text_argument(self.text.as_deref().filter(|it| *it != "-"), self.file.as_deref(), "text")?;
        let lines = if text.is_none() { read_stdin(context)? } else { String::new() };
        let by = steering::record_verbs::user_as_actor(&context.hub_for_changes()?)?;
        let linker = RecordLinker::new(context)?;
        let mut records =
            text.map_or_else(|| records_in(&lines, &by), |text| Ok(vec![Record::new(self.kind, &text, &by)]))?;
        records.iter_mut().for_each(|record| self.fields.apply(record));
        let added = super::write_records(context, |writer| {
            let added = records.into_iter().map(|record| writer.add(record)).collect::<Result<Vec<_>>>()?;
            for (id, is_new) in &added {
                let complete = |record: &mut Record, _: &_| {
                    self.fields.apply(record);
                    Ok(())
                };
                (!is_new).then(|| writer.change(id.as_str(), complete)).transpose()?;
                self.link.iter().try_for_each(|other| linker.link(writer, id.as_str(), other, None).map(drop))?;
            }
            Ok((format!("Add {}", sys::text::list_first_few(added.iter().map(|(id, _)| id.as_str()))), added))
        })?;
        let catalog = steering::record_verbs::catalog(&context.folder_context()?)?;
        let screen = added.iter().filter_map(|(id, is_new)| Some((catalog.get(id)?, is_new))).fold(
            ScreenText::default(),
            |screen, (record, is_new)| {
                let remark = if *is_new {
                    String::new()
                } else {
                    format!(" (it was there already, and is {})", record.own.state)
                };
                screen.put(Tone::Strong, &record.id).line(format_args!("  {}{remark}", record.title()))
            },
        );
        let ids: Vec<_> = added.iter().map(|(id, _)| id).collect();
        let new: Vec<_> = added.iter().filter(|it| it.1).map(|(id, _)| id).collect();
        let hint = ids.first().filter(|_| self.link.is_empty() && self.kind != RecordKind::Rule);
        let hint = hint.map(|id| format!("for agents to be told of it: lyx record link {id} PATH::SYMBOL"));
        CommandReply::new(
            serde_json::json!({ "id": ids.first(), "ids": ids, "added": new }),
            screen.hints(hint.as_slice()),
        )
    }
}

/// Returns the text on stdin. Fails if that is blank, or if stdin is a terminal.
fn read_stdin(context: &CommandContext) -> Result<String> {
    let lines = if std::io::stdin().is_terminal() { String::new() } else { context.read_text(Path::new("-"))? };
    let missing = || Error::new(ErrorCode::Usage, "there is no text").hint("lyx record add \"WHAT MUST HOLD\"");
    Some(lines).filter(|lines| !lines.trim().is_empty()).ok_or_else(missing)
}

/// Parses each of `lines` as a record by the author `by`, and skips blank lines and `#` comments. Fails if any other
/// line is not a record, or if there is no record.
fn records_in(lines: &str, by: &str) -> Result<Vec<Record>> {
    let read = |(number, line): (usize, &str)| {
        parse_record_line(line, by).filter(|_| !line.contains('\0')).ok_or_else(|| {
            let message = format!("nothing is added: line {number} is not of the form `REQUIREMENT: domain | text`");
            Error::new(ErrorCode::BadInput, message)
                .hint("another kind may stand for REQUIREMENT; for one plain text, add --file -")
        })
    };
    let records: Vec<Record> = (1..)
        .zip(lines.lines())
        .filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'))
        .map(read)
        .collect::<Result<_>>()?;
    let none = || Error::new(ErrorCode::BadInput, "stdin has only comments").hint("write `REQUIREMENT: domain | text`");
    Some(records).filter(|records| !records.is_empty()).ok_or_else(none)
}
