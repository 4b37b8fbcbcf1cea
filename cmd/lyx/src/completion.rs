//! Shell completion. The shell runs lyx itself to get the candidates, so the names of tasks, stencils and recipes are
//! those of the hub that the shell is in.

use clap::{Arg, Command, CommandFactory};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use fabric::{FolderContext, Hub};
use settings::config::SettingsModule;

use crate::cli::Cli;
use crate::verbs::COMPLETION_VARIABLE;

/// If a shell has started lyx to complete a command line, prints the candidates and exits. Otherwise does nothing.
pub fn complete_if_requested() {
    let build_command = || {
        let mut command = Cli::command();
        // clap adds a verb's arguments only when the verb is used, unless the whole command is built.
        command.build();
        with_name_candidates(command)
    };
    CompleteEnv::with_factory(build_command).var(COMPLETION_VARIABLE).complete();
}

/// Returns `command` with [`add_name_candidates`] applied to its arguments, and to those of all its subcommands.
fn with_name_candidates(command: Command) -> Command {
    command.mut_args(add_name_candidates).mut_subcommands(with_name_candidates)
}

/// Returns `argument` with its completion candidates, if it takes the name of a task, a stencil, a recipe or a settings
/// module. The placeholder in its help, such as `SLUG`, says which. `--slug` gets none, since it takes a new name.
fn add_name_candidates(argument: Arg) -> Arg {
    let label = argument.get_value_names().and_then(|names| names.first()).map(ToString::to_string);
    let names: fn(Option<&Hub>) -> Vec<String> = match (label.as_deref().unwrap_or_default(), argument.get_long()) {
        (_, Some("slug")) => return argument,
        ("SLUG", _) => slugs,
        ("STENCIL", _) => {
            |hub| hub.and_then(|it| settings::stencil_list(it).ok()).into_iter().flatten().map(|it| it.name).collect()
        }
        ("RECIPE", _) | (_, Some("recipe")) => |hub| loom::Recipe::names(hub).into_iter().collect(),
        ("MODULE", _) => |_| SettingsModule::ALL.iter().map(ToString::to_string).collect(),
        _ => return argument,
    };
    argument.add(ArgValueCandidates::new(move || {
        let folder_context =
            std::path::Path::new(".").canonicalize().ok().and_then(|folder| FolderContext::of(&folder).ok());
        names(folder_context.and_then(|it| it.hub).as_ref()).into_iter().map(CompletionCandidate::new).collect()
    }))
}

/// Returns the slugs of the hub's tasks and of its board's entries, sorted.
fn slugs(hub: Option<&Hub>) -> Vec<String> {
    let Some(hub) = hub else { return Vec::new() };
    let contents = task::board_of(hub).contents().unwrap_or_default();
    let pairs = hub.slugs().unwrap_or_default();
    let names = std::collections::BTreeSet::from_iter(contents.slugs().chain(pairs.iter().map(fabric::Slug::as_str)));
    names.into_iter().map(String::from).collect()
}
