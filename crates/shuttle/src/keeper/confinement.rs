//! Making the sandbox and the git directory in which a keeper's agent runs.

use std::path::Path;

use confine::{ConfinementRequest, ProgramConfinement, ProgramKind, client_settings};
use git::Git;
use sys::{EnvChanges, Machine, Result, fs};

use crate::orders::KeeperOrders;
use crate::{AgentEngine, Attempt, command_access};

/// Returns the agent's confinement, or `None` if the engine runs no program but lyx, or the orders ask for none.
/// `socket` is the keeper's, which a client's hooks must reach.
pub(super) fn confine_agent(
    machine: &Machine,
    attempt: &Attempt,
    orders: &KeeperOrders,
    socket: &Path,
) -> Result<Option<ProgramConfinement>> {
    let Some(wanted) = &orders.enclosing else { return Ok(None) };
    let sandbox_kind = wanted.boundary.sandbox_kind();
    let (provider, command, socket) = match &orders.engine {
        AgentEngine::Client { client, program } => {
            (client.client().provider_access(machine), program.to_string_lossy(), Some(socket))
        }
        AgentEngine::Command { script } => (command_access::provider_access(machine), script.into(), None),
        AgentEngine::Manual | AgentEngine::Local(_) => return Ok(None),
    };
    // A client that has never been used would make its folder now, and in the sandbox cannot.
    if let Some(folder) =
        provider.state.first().filter(|_| socket.is_some() && sandbox_kind != confine::SandboxKind::None)
    {
        fs::make_folder(folder)?;
    }
    client_settings::take_snapshot(&provider, sandbox_kind, &attempt.client_settings())?;

    // The folder above the attempt's own holds the outputs of earlier attempts, which a complaint points to.
    let own = attempt.folder.parent().into_iter().chain(socket).map(Path::to_owned);
    let request = ConfinementRequest {
        program_kind: ProgramKind::Agent {
            provider,
            may_commit: wanted.may_commit,
            reads_strangers_text: wanted.reads_strangers_text,
        },
        checkout: &Git::at(&orders.worktree),
        workdir: &orders.workdir,
        command: &command,
        variables: &EnvChanges::default(),
        read: &Vec::from_iter(own.chain(orders.inputs.clone())),
        write: &[&wanted.written[..], &[attempt.outbox()]].concat(),
        home: &attempt.folder,
    };
    wanted.boundary.confine_program(machine, &request).map(Some)
}
