//! `lyx config`: showing, setting, editing and checking the settings, which are grouped in modules.

use fabric::{ApplyMode, Hub};
use serde_json::{Map, json};
use settings::config::{SettingsLayer, SettingsModule};
use sys::Result;
use terminal::context::CommandContext;
use terminal::editor;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone, wrapped};

use super::fabric::DryRunFlag;

// The arguments of `lyx config`, which shows or sets the settings unless it is given a subcommand.
#[derive(clap::Args)]
pub struct ConfigArguments {
    #[command(subcommand)]
    verb: Option<ConfigVerb>,
    /// Show this module's values, and where each comes from [default: list the modules, with what is set]
    #[arg(value_name = "MODULE")]
    module: Option<String>,
    /// Set a key, keeping the file's comments; an empty value restores the default
    #[arg(long, value_name = "KEY=VALUE", requires = "module", value_parser = parse_assignment)]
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

// A subcommand of `lyx config`, which edits, checks or updates the settings files. A doc comment would replace the help
// of `lyx config`.
#[derive(clap::Subcommand)]
#[command(defer = true)]
enum ConfigVerb {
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
    Reconcile(DryRunFlag),
}

impl ConfigArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        match self.verb {
            Some(ConfigVerb::Edit { module, user: true, .. }) => {
                return edit_users_file(context, SettingsModule::named(&module)?);
            }
            Some(ConfigVerb::Edit { module, local, .. }) => {
                return edit(context, SettingsModule::named(&module)?, local);
            }
            Some(ConfigVerb::Validate) => return validate(context.hub_if_any()?.as_ref()),
            Some(ConfigVerb::Reconcile(dry_run)) => {
                let hub =
                    if dry_run.apply_mode() == ApplyMode::DryRun { context.hub() } else { context.hub_for_changes() }?;
                return dry_run
                    .reply(workshop::updates::reconcile(&hub, dry_run.apply_mode())?, "Every file is up to date.");
            }
            None => {}
        }
        let module = self.module.as_deref().map(SettingsModule::named).transpose()?;
        let Some(module) = module.filter(|_| !self.set.is_empty()) else {
            return show(context.hub_if_any()?.as_ref(), module, module.is_some());
        };
        if self.user {
            let hub = hub_for_a_users_change(context)?;
            module.set_for_the_user(hub.as_ref(), &self.set)?;
            return show(hub.as_ref(), Some(module), false);
        }
        let folder_context = context.folder_context()?;
        folder_context.hub.iter().try_for_each(|hub| context.require_operator(hub))?;
        let scope = self.local.then_some(SettingsLayer::Local).or(self.shared.then_some(SettingsLayer::Board));
        show(
            Some(&module.set_in_hub(scope, || steering::adopt::adopt(&context.machine, &folder_context), &self.set)?),
            Some(module),
            false,
        )
    }
}

/// Opens the module's file on the board in the user's editor, or with `is_local` this machine's own file. Then commits
/// and shares the board.
fn edit(context: &CommandContext, module: SettingsModule, is_local: bool) -> Result<CommandReply> {
    let hub = context.hub_for_changes()?;
    let file = module.file_to_edit(Some(&hub), if is_local { SettingsLayer::Local } else { SettingsLayer::Board })?;
    editor::edit(&context.machine, &file, || module.check(Some(&hub)))?;
    hub.board().commit(&format!("Edit {module} config"), None)?;
    settings::config::sync_board(&hub)?;
    show(Some(&hub), Some(module), false)
}

/// Opens in the user's editor the module's file that holds for all of that user's hubs.
fn edit_users_file(context: &CommandContext, module: SettingsModule) -> Result<CommandReply> {
    let hub = hub_for_a_users_change(context)?;
    editor::edit(&context.machine, &module.file_to_edit(None, SettingsLayer::User)?, || module.check(None))?;
    show(hub.as_ref(), Some(module), false)
}

/// Returns the current hub, if any, for a change to the user's own settings. Fails if any agent runs the command, since
/// those settings hold for every hub.
fn hub_for_a_users_change(context: &CommandContext) -> Result<Option<Hub>> {
    if context.machine.has_variable("LYX_STEP") { Err(task::not_for_agents_error()) } else { context.hub_if_any() }
}

fn validate(hub: Option<&Hub>) -> Result<CommandReply> {
    SettingsModule::check_all(hub)?;
    CommandReply::new(json!({}), ScreenText::default().line("No fault was found."))
}

/// Returns the reply that lists the settings of the module `only`, or of all modules. The text for people has only what
/// is set, unless `shows_defaults` adds the other keys, their explanations, and the files' paths.
fn show(hub: Option<&Hub>, only: Option<SettingsModule>, shows_defaults: bool) -> Result<CommandReply> {
    let mut modules = Map::new();
    let mut screen = ScreenText::default();
    for module in SettingsModule::ALL.iter().filter(|module| only.is_none_or(|only| only == **module)) {
        let found = module.describe(hub);
        screen = screen
            .put(Tone::Strong, format_args!("{:<13}", module.to_string()))
            .put(Tone::Dim, wrapped(module.about(), 13))
            .line("");
        for setting in found.settings.iter().filter(|setting| shows_defaults || !setting.is_default) {
            let tone = if setting.is_default { Tone::Plain } else { Tone::Good };
            let value = if setting.value.is_empty() { String::new() } else { format!("{}  ", setting.value) };
            screen = screen.put(Tone::Plain, format_args!("  {:<11}  ", setting.key)).put(tone, value);
            screen = screen.put(Tone::Dim, format_args!("({})", setting.source)).line("");
            if shows_defaults && !setting.about.is_empty() {
                screen = screen.put(Tone::Dim, format_args!("{:15}{}", "", wrapped(setting.about, 15))).line("");
            }
        }
        for (scope, path) in [
            (SettingsLayer::Board, &found.path),
            (SettingsLayer::Local, &found.local_path),
            (SettingsLayer::User, &found.user_path),
        ] {
            screen = path
                .iter()
                .filter(|_| shows_defaults)
                .fold(screen, |screen, path| screen.line(format_args!("{scope}: {}", path.display())));
        }
        screen = found.fault.iter().fold(screen, ScreenText::error);
        modules.insert(module.to_string(), json!(found));
    }
    let hint = only.is_none().then(|| "for all of a module's keys: lyx config MODULE".to_owned());
    CommandReply::new(json!({ "modules": modules }), screen.hints(hint.as_slice()))
}

/// Parses `KEY=VALUE`.
fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}
