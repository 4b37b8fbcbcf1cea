//! Whether the agents that the config names are there, and will start in a worktree without a question.

use std::path::Path;

use fabric::FolderContext;
use reed::TerminalHostSetting;
use settings::config::Config;
use shuttle::{AgentEngine, AgentEngineName, ClientName, Role};
use sys::Machine;

use super::{Check, Health, version_of};

pub(super) fn examine(machine: &Machine, place: Option<&FolderContext>, config: &Config) -> Vec<Check> {
    let cast: Vec<AgentEngineName> = Role::WITH_OWN_MODEL
        .into_iter()
        .flat_map(|role| config.casting.models_for(role, ""))
        .map(|it| it.engine)
        .collect();
    let settings = &config.shuttle.settings;
    let mut checks = Vec::new();
    for name in ClientName::all().map(AgentEngineName::Client).chain([AgentEngineName::Command]) {
        let label = name.to_string();
        let is_used = cast.contains(&name);
        let if_not = if is_used { Health::Fault } else { Health::Warning };
        match AgentEngine::find(name, settings, machine) {
            Ok(ref engine @ AgentEngine::Client { client, ref program }) => {
                let version = engine.check_usable().and_then(|()| version_of(program, "--version"));
                checks.push(Check::of(
                    &label,
                    version.map(|it| format!("{it}. {}", client.describe_credential(machine))),
                    if_not,
                ));
                let project = place.map(|place| place.hub.as_ref().map_or(&place.checkout, |hub| &hub.prime));
                let project = project.filter(|_| settings.host != TerminalHostSetting::Headless);
                checks.extend(project.and_then(|project| trust(machine, client, project, if_not)));
            }
            Err(mut error) if is_used => {
                error.hints.retain(|hint| !hint.contains("--agent-cmd"));
                checks.push(
                    Check::of(&label, Err(error), Health::Fault)
                        .hint("or choose the agent: lyx config shuttle --set engine=NAME"),
                );
            }
            Err(_) if name.is_client() => {
                checks.push(Check::new(&label, Health::Skipped, "it is not installed, and not used"))
            }
            _ => {}
        }
    }
    checks
}

/// A worktree is trusted where its main checkout is. Returns `None` for a client that never asks for trust.
fn trust(machine: &Machine, client: ClientName, project: &Path, if_not: Health) -> Option<Check> {
    let name = format!("{} trust", client.as_str());
    let title = client.title();
    let folder = project.display();
    if client.trusts(machine, project)? {
        return Some(Check::new(&name, Health::Ok, format!("{title} trusts {folder}")));
    }
    let check =
        Check::new(&name, if_not, format!("{title} has not been told to trust {folder}, and would stop to ask"));
    Some(check.hint(format!("run `{}` there once, and answer its questions", client.default_program())))
}
