use fabric::ApplyMode;
use serde_json::json;
use settings::{Shelf, stencils_of};
use sys::Result;
use terminal::context::Context;
use terminal::editor;
use terminal::output::Reply;
use terminal::screen::Screen;
use workshop::{stencils, updates};

#[derive(clap::Args)]
pub struct Edit {
    /// As `stencil list` names it
    #[arg(value_name = "STENCIL")]
    name: String,
    /// Make a stencil of your own: a rubric, an Agent row's prompt, or a part to include
    #[arg(long)]
    new: bool,
}

impl Edit {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let hub = &context.own_hub()?;
        self.new.then(|| stencils::create(hub, self.name.trim_end_matches(".md"))).transpose()?;
        let name = stencils::named(Some(hub), &self.name)?;
        let path = stencils_of(Some(hub)).path(&name);
        match updates::draft_of(hub, Shelf::Stencils, &name) {
            Some(draft) => editor::edit(&context.machine, &draft, || {
                let items = updates::sync(hub, Shelf::Stencils, std::slice::from_ref(&name), false, ApplyMode::Apply)?;
                items.iter().find_map(|item| item.failure()).cloned().map_or(Ok(()), Err)
            })?,
            None => editor::edit(&context.machine, &path, || stencils::take_in(hub, &name))?,
        }
        let screen =
            Screen::default().line(format_args!("`{name}` is sound. The next prompt that has it will have your edit."));
        let hint = format!("to see what it would have changed in a past run: lyx stencil try {name} --task SLUG");
        Reply::new(json!({ "name": name, "path": path }), screen.hints(&[hint]))
    }
}
