//! Completing a command line. The shell asks lyx itself, so the names are those of the hub that it is in.

use clap::{Arg, Command, CommandFactory};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use fabric::{FolderContext, Hub};
use settings::config::Module;

use crate::cli::Cli;
use crate::verbs::COMPLETION_VARIABLE;

/// If a shell has asked, answers and exits.
pub fn answer() {
    let whole = || {
        let mut command = Cli::command();
        // A verb's arguments are made only when it is used.
        command.build();
        with_names(command)
    };
    CompleteEnv::with_factory(whole).var(COMPLETION_VARIABLE).complete();
}

fn with_names(command: Command) -> Command {
    command.mut_args(offer_names).mut_subcommands(with_names)
}

/// What an argument takes is told by the name that its help gives the value.
fn offer_names(argument: Arg) -> Arg {
    let label = argument.get_value_names().and_then(|names| names.first()).map(ToString::to_string);
    let names: fn(Option<&Hub>) -> Vec<String> = match (label.as_deref().unwrap_or_default(), argument.get_long()) {
        (_, Some("slug")) => return argument,
        ("SLUG", _) => slugs,
        ("STENCIL", _) => {
            |hub| hub.and_then(|it| settings::stencil_list(it).ok()).into_iter().flatten().map(|it| it.name).collect()
        }
        ("RECIPE", _) | (_, Some("recipe")) => |hub| loom::Recipe::names(hub).into_iter().collect(),
        ("MODULE", _) => |_| Module::ALL.iter().map(ToString::to_string).collect(),
        _ => return argument,
    };
    argument.add(ArgValueCandidates::new(move || {
        let place = std::path::Path::new(".").canonicalize().ok().and_then(|folder| FolderContext::of(&folder).ok());
        names(place.and_then(|place| place.hub).as_ref()).into_iter().map(CompletionCandidate::new).collect()
    }))
}

fn slugs(hub: Option<&Hub>) -> Vec<String> {
    let Some(hub) = hub else { return Vec::new() };
    let contents = task::board_of(hub).contents().unwrap_or_default();
    let pairs = hub.slugs().unwrap_or_default();
    let names = std::collections::BTreeSet::from_iter(contents.slugs().chain(pairs.iter().map(fabric::Slug::as_str)));
    names.into_iter().map(String::from).collect()
}
