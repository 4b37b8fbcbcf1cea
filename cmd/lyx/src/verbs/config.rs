use fabric::{ApplyMode, Hub};
use serde_json::{Map, json};
use settings::config::{Module, Scope};
use sys::Result;
use terminal::context::Context;
use terminal::editor;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone, wrapped};

use super::fabric::DryRun;

#[derive(clap::Args)]
pub struct Config {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// Show this module's values, and where each comes from [default: list the modules, with what is set]
    #[arg(value_name = "MODULE")]
    module: Option<String>,
    /// Set a key, keeping the file's comments; an empty value restores the default
    #[arg(long, value_name = "KEY=VALUE", requires = "module", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Set it for this machine alone, outside the weft [default for the clients' paths, the host, notices and the like]
    #[arg(long, requires = "set")]
    local: bool,
    /// Set it on the board, for every machine [default for all else]
    #[arg(long, requires = "set", conflicts_with = "local")]
    shared: bool,
    /// Set it for all of your hubs, in ~/.config/lyx; a hub's own value overrides it
    #[arg(long, requires = "set", conflicts_with_all = ["local", "shared"])]
    user: bool,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Verb {
    /// Open a module's file in your editor, and check it
    Edit {
        /// As a bare `config` names it
        #[arg(value_name = "MODULE")]
        module: String,
        /// This machine's own file
        #[arg(long)]
        local: bool,
        /// Your own file, for all of your hubs
        #[arg(long, conflicts_with = "local")]
        user: bool,
    },
    /// Check every module, and list every fault
    Validate,
    /// Bring the files' comments up to this version's, adding its new keys. No value changes
    Reconcile(DryRun),
}

impl Config {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self.verb {
            Some(Verb::Edit { module, user: true, .. }) => return edit_users_file(context, Module::named(&module)?),
            Some(Verb::Edit { module, local, .. }) => return edit(context, Module::named(&module)?, local),
            Some(Verb::Validate) => return validate(context.hub_if_any()?.as_ref()),
            Some(Verb::Reconcile(dry_run)) => {
                let hub = if dry_run.pass() == ApplyMode::DryRun { context.hub() } else { context.own_hub() }?;
                return dry_run
                    .report(workshop::updates::reconcile(&hub, dry_run.pass())?, "Every file is up to date.");
            }
            None => {}
        }
        let module = self.module.as_deref().map(Module::named).transpose()?;
        let Some(module) = module.filter(|_| !self.set.is_empty()) else {
            return show(context.hub_if_any()?.as_ref(), module, module.is_some());
        };
        if self.user {
            let hub = hub_for_a_users_change(context)?;
            module.set_for_the_user(hub.as_ref(), &self.set)?;
            return show(hub.as_ref(), Some(module), false);
        }
        let place = context.place()?;
        place.hub.iter().try_for_each(|hub| context.require_operator(hub))?;
        let scope = self.local.then_some(Scope::Local).or(self.shared.then_some(Scope::Board));
        show(
            Some(&module.set_in(scope, || steering::adopt::adopt(&context.machine, &place), &self.set)?),
            Some(module),
            false,
        )
    }
}

fn edit(context: &Context, module: Module, is_local: bool) -> Result<Reply> {
    let hub = context.own_hub()?;
    let file = module.file_to_edit(Some(&hub), if is_local { Scope::Local } else { Scope::Board })?;
    editor::edit(&context.machine, &file, || module.check(Some(&hub)))?;
    hub.board().commit(&format!("Edit {module} config"), None)?;
    settings::config::share(&hub)?;
    show(Some(&hub), Some(module), false)
}

fn edit_users_file(context: &Context, module: Module) -> Result<Reply> {
    let hub = hub_for_a_users_change(context)?;
    editor::edit(&context.machine, &module.file_to_edit(None, Scope::User)?, || module.check(None))?;
    show(hub.as_ref(), Some(module), false)
}

/// The hub that is here, if any. The user's settings hold for every hub, so no agent may change them from anywhere.
fn hub_for_a_users_change(context: &Context) -> Result<Option<Hub>> {
    if context.machine.has_variable("LYX_STEP") { Err(task::not_for_agents()) } else { context.hub_if_any() }
}

fn validate(hub: Option<&Hub>) -> Result<Reply> {
    Module::check_all(hub)?;
    Reply::new(json!({}), Screen::default().line("No fault was found."))
}

/// Unless it `is_whole`, people are shown only what is set.
fn show(hub: Option<&Hub>, only: Option<Module>, is_whole: bool) -> Result<Reply> {
    let mut modules = Map::new();
    let mut screen = Screen::default();
    for module in Module::ALL.iter().filter(|module| only.is_none_or(|only| only == **module)) {
        let found = module.describe(hub);
        screen = screen
            .put(Tone::Strong, format_args!("{:<13}", module.to_string()))
            .put(Tone::Dim, wrapped(module.about(), 13))
            .line("");
        for setting in found.settings.iter().filter(|setting| is_whole || !setting.is_default) {
            let tone = if setting.is_default { Tone::Plain } else { Tone::Good };
            let value = if setting.value.is_empty() { String::new() } else { format!("{}  ", setting.value) };
            screen = screen.put(Tone::Plain, format_args!("  {:<11}  ", setting.key)).put(tone, value);
            screen = screen.put(Tone::Dim, format_args!("({})", setting.source)).line("");
            if is_whole && !setting.about.is_empty() {
                screen = screen.put(Tone::Dim, format_args!("{:15}{}", "", wrapped(setting.about, 15))).line("");
            }
        }
        for (scope, path) in
            [(Scope::Board, &found.path), (Scope::Local, &found.local_path), (Scope::User, &found.user_path)]
        {
            screen = path
                .iter()
                .filter(|_| is_whole)
                .fold(screen, |screen, path| screen.line(format_args!("{scope}: {}", path.display())));
        }
        screen = found.fault.iter().fold(screen, Screen::error);
        modules.insert(module.to_string(), json!(found));
    }
    let hint = only.is_none().then(|| "for all of a module's keys: lyx config MODULE".to_owned());
    Reply::new(json!({ "modules": modules }), screen.hints(hint.as_slice()))
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}
