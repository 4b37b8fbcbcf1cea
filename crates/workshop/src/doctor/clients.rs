//! Whether the agents that the config names are there, and will start in a worktree without a question.

use std::path::{Path, PathBuf};

use fabric::FolderContext;
use reed::TerminalHostSetting;
use settings::config::Config;
use shuttle::{Client, Engine, EngineName, Role};
use sys::{Machine, fs};

use super::{Check, Health, version_of};

pub(super) fn examine(machine: &Machine, place: Option<&FolderContext>, config: &Config) -> Vec<Check> {
    let cast: Vec<EngineName> =
        Role::CAST.into_iter().flat_map(|role| config.casting.cast(role, "")).map(|it| it.engine).collect();
    let settings = &config.shuttle.settings;
    let mut checks = Vec::new();
    for name in [EngineName::Claude, EngineName::Codex, EngineName::Command] {
        let label = name.to_string();
        let is_used = cast.contains(&name);
        let if_not = if is_used { Health::Fault } else { Health::Warning };
        match Engine::find(name, settings, machine) {
            Ok(ref engine @ Engine::Client { client, ref program }) => {
                let version = engine.probe().and_then(|()| version_of(program, "--version"));
                checks.push(Check::of(
                    &label,
                    version.map(|it| format!("{it}. {}", client.credential(machine))),
                    if_not,
                ));
                let project = place.map(|place| place.hub.as_ref().map_or(&place.checkout, |hub| &hub.prime));
                let project = project.filter(|_| settings.host != TerminalHostSetting::Headless);
                checks.extend(project.map(|project| trust(machine, client, &label, project, if_not)));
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

/// A worktree is trusted where its main checkout is.
fn trust(machine: &Machine, client: Client, command: &str, project: &Path, if_not: Health) -> Check {
    let name = format!("{command} trust");
    let key = project.to_string_lossy();
    let read = |variable: &str, usual: &str, file: &str| {
        let folder = machine.variable(variable).map(PathBuf::from).or(machine.home().map(|home| home.join(usual)))?;
        sys::text::decode(&fs::read(&folder.join(file)).ok()??)
    };
    let is_trusted = match client {
        Client::Claude => read("CLAUDE_CONFIG_DIR", "", ".claude.json")
            .and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok())
            .is_some_and(|state| state["projects"][&*key]["hasTrustDialogAccepted"] == true),
        Client::Codex => read("CODEX_HOME", ".codex", "config.toml")
            .and_then(|text| text.parse::<toml::Table>().ok())
            .is_some_and(|it| (|| it.get("projects")?.get(&*key)?.get("trust_level")?.as_str())() == Some("trusted")),
    };
    if is_trusted {
        return Check::new(&name, Health::Ok, format!("{client} trusts {key}"));
    }
    Check::new(&name, if_not, format!("{client} has not been told to trust {key}, and would stop to ask"))
        .hint(format!("run `{command}` there once, and answer its questions"))
}
