//! `lyx board import`.

use std::path::PathBuf;

use fabric::{ApplyMode, Slug};
use steering::board_edit;
use sys::text::{count, list_first_few};
use sys::{ErrorCode, Result};
use task::board_of;
use terminal::board_entry::BoardEntryFlags;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

use crate::verbs::fabric::DryRunFlag;

// The arguments of `lyx board import`, which adds many tasks to the board, from a file or from GitHub's issues.
#[derive(clap::Args)]
pub struct BoardImportArguments {
    /// A Markdown checklist or JSON lines; `-` is stdin
    #[arg(required_unless_present = "label")]
    file: Option<PathBuf>,
    /// Take the project's open issues on GitHub that have this label; given again, those that have all
    #[arg(long, conflicts_with = "file", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    label: Vec<String>,
    /// Have each task come after the one before it
    #[arg(long)]
    chain: bool,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    fields: BoardEntryFlags,
}

impl BoardImportArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let is_dry = self.dry_run.apply_mode() == ApplyMode::DryRun;
        let text = self.file.as_deref().map(|file| context.read_text(file)).transpose()?;
        let hub = context.hub_for_changes()?;
        let source = self.file.map_or("GitHub".to_owned(), |file| {
            if file.as_os_str() == "-" { "stdin".into() } else { file }.display().to_string()
        });
        let tasks = match text {
            Some(text) => {
                let found = board_of(&hub).with_grammar(|grammar| formats::import::parse(&source, &text, grammar));
                let found = found.map_err(|faults| {
                    faults.into_error(ErrorCode::BadInput).hint("mend those lines; nothing is imported")
                })?;
                found.into_iter().map(|(line, text)| (Some(line), text)).collect()
            }
            None => steering::issues::issues(&context.machine, &context.folder_context()?, &self.label)?
                .into_iter()
                .map(|it| (None, it))
                .collect(),
        };
        let import = board_edit::BoardImport {
            source,
            tasks,
            default_fields: self.fields.into_fields_of_new_entry(context)?,
            is_a_chain: self.chain,
        };
        let imported = board_edit::import(&hub, import, is_dry)?;
        let list = |slugs: &[Slug]| {
            format!(
                "{}{}{}",
                count(slugs.len(), "task"),
                if slugs.is_empty() { "" } else { ": " },
                list_first_few(slugs.iter().map(Slug::as_str))
            )
        };
        let mut screen = ScreenText::default().line(format_args!(
            "{} {}.",
            if is_dry { "Would add" } else { "Added" },
            list(&imported.added)
        ));
        if !imported.skipped.is_empty() {
            screen = screen.line(format_args!("The board already has {}.", list(&imported.skipped)));
        }
        Ok(CommandReply::new(&imported, screen)?.with("dry_run", is_dry))
    }
}
