//! Checks that the agent clients which the config names are installed, and will start in a worktree without asking a
//! question.

use std::path::Path;

use fabric::FolderContext;
use reed::TerminalHostSetting;
use settings::config::Config;
use shuttle::{AgentEngine, AgentEngineName, ClientName, Role};
use sys::Machine;

use super::{DoctorCheck, DoctorCheckStatus};

/// Returns the checks of each agent client. A problem is a fault if some role uses the client, and otherwise a warning.
pub(super) fn check_clients(machine: &Machine, context: Option<&FolderContext>, config: &Config) -> Vec<DoctorCheck> {
    let used_engines: Vec<AgentEngineName> = Role::WITH_OWN_MODEL
        .into_iter()
        .flat_map(|role| config.casting.models_for(role, ""))
        .map(|it| it.engine)
        .collect();
    let settings = &config.shuttle.settings;
    let mut checks = Vec::new();
    for name in ClientName::all().map(AgentEngineName::Client).chain([AgentEngineName::Command]) {
        let label = name.to_string();
        let is_used = used_engines.contains(&name);
        let on_failure = if is_used { DoctorCheckStatus::Fault } else { DoctorCheckStatus::Warning };
        match AgentEngine::find(name, settings, machine) {
            Ok(ref engine @ AgentEngine::Client { client, .. }) => {
                let version = engine.client_version().map(|version| version.map(|it| it.text).unwrap_or_default());
                checks.push(DoctorCheck::of(
                    &label,
                    version.map(|it| format!("{it}. {}", client.describe_credential(machine))),
                    on_failure,
                ));
                let project = context.map(|context| context.hub.as_ref().map_or(&context.checkout, |hub| &hub.prime));
                let project = project.filter(|_| settings.host != TerminalHostSetting::Headless);
                checks.extend(project.and_then(|project| check_trust(machine, client, project, on_failure)));
            }
            Err(mut error) if is_used => {
                error.hints.retain(|hint| !hint.contains("--agent-cmd"));
                checks.push(
                    DoctorCheck::of(&label, Err(error), DoctorCheckStatus::Fault)
                        .hint("or choose the agent: lyx config shuttle --set engine=NAME"),
                );
            }
            Err(_) if name.is_client() => {
                checks.push(DoctorCheck::new(&label, DoctorCheckStatus::Skipped, "it is not installed, and not used"))
            }
            _ => {}
        }
    }
    checks
}

/// Checks that `client` trusts the checkout `project`, and with it that checkout's worktrees. Returns `None` for a
/// client that never asks for trust.
fn check_trust(
    machine: &Machine,
    client: ClientName,
    project: &Path,
    on_failure: DoctorCheckStatus,
) -> Option<DoctorCheck> {
    let name = format!("{} trust", client.as_str());
    let title = client.title();
    let folder = project.display();
    if client.trusts(machine, project)? {
        return Some(DoctorCheck::new(&name, DoctorCheckStatus::Ok, format!("{title} trusts {folder}")));
    }
    let check = DoctorCheck::new(
        &name,
        on_failure,
        format!("{title} has not been told to trust {folder}, and would stop to ask"),
    );
    Some(check.hint(format!("run `{}` there once, and answer its questions", client.default_program())))
}
