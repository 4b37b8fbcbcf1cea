//! `lyx stencil edit`.

use fabric::ApplyMode;
use serde_json::json;
use settings::{ShippedFolder, stencils_of};
use sys::Result;
use terminal::context::CommandContext;
use terminal::editor;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;
use workshop::{stencils, updates};

// The arguments of `lyx stencil edit`, which opens a prompt template in the user's editor, and then checks it.
#[derive(clap::Args)]
pub struct StencilEditArguments {
    /// As `stencil list` names it
    #[arg(value_name = "STENCIL")]
    name: String,
    /// Make a stencil of your own: a rubric, an Agent row's prompt, or a part to include
    #[arg(long)]
    new: bool,
}

impl StencilEditArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let hub = &context.hub_for_changes()?;
        self.new.then(|| stencils::create(hub, self.name.trim_end_matches(".md"))).transpose()?;
        let name = stencils::resolve_name(Some(hub), &self.name)?;
        let path = stencils_of(Some(hub)).path(&name);
        match updates::existing_merge_draft(hub, ShippedFolder::Stencils, &name) {
            Some(draft) => editor::edit(&context.machine, &draft, || {
                let items =
                    updates::sync(hub, ShippedFolder::Stencils, std::slice::from_ref(&name), false, ApplyMode::Apply)?;
                items.iter().find_map(|item| item.failure()).cloned().map_or(Ok(()), Err)
            })?,
            None => editor::edit(&context.machine, &path, || stencils::commit_edit(hub, &name))?,
        }
        let screen = ScreenText::default()
            .line(format_args!("`{name}` is sound. The next prompt that has it will have your edit."));
        let hint = format!("to see what it would have changed in a past run: lyx stencil try {name} --task SLUG");
        CommandReply::new(json!({ "name": name, "path": path }), screen.hints(&[hint]))
    }
}
