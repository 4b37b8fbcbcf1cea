//! Making the enclosure in which a keeper's agent runs.

use std::path::Path;

use confine::{ConfinementRequest, ProgramConfinement, ProgramKind, Workplace, client_settings};
use git::Git;
use sys::{EnvChanges, Machine, Result, fs};

use crate::orders::Orders;
use crate::{Attempt, Engine, provider};

/// `socket` is the keeper's. There is none for an engine that runs no program but lyx.
pub(super) fn enclose(
    machine: &Machine,
    attempt: &Attempt,
    orders: &Orders,
    socket: &Path,
) -> Result<Option<ProgramConfinement>> {
    let Some(enclosing) = &orders.enclosing else { return Ok(None) };
    let level = enclosing.boundary.sandbox_kind();
    let (provider, command, socket) = match &orders.engine {
        Engine::Client { client, program } => (client.provider(machine), program.to_string_lossy(), Some(socket)),
        Engine::Command { script } => (provider::of_a_command(machine), script.into(), None),
        Engine::Manual | Engine::Local(_) => return Ok(None),
    };
    // A client that has never been used would make its folder now, and in the sandbox cannot.
    if let Some(folder) = provider.state.first().filter(|_| socket.is_some() && level != confine::SandboxKind::None) {
        fs::make_folder(folder)?;
    }
    let mut watched = provider.clone();
    if enclosing.boundary.workplace == Workplace::UsersCheckout {
        // Landlock cannot keep a part of the checkout from a program that may write the rest.
        watched.settings.push(Git::at(&orders.worktree).git_dirs()?.common.join("hooks"));
    }
    client_settings::take_snapshot(&watched, level, &attempt.client_settings())?;

    // The folder above the attempt's own holds the outputs of earlier attempts, which a complaint points to.
    let own = attempt.folder.parent().into_iter().chain(socket).map(Path::to_owned);
    let request = ConfinementRequest {
        program_kind: ProgramKind::Agent {
            provider,
            may_commit: enclosing.may_commit,
            reads_strangers_text: enclosing.reads_strangers_text,
        },
        checkout: &Git::at(&orders.worktree),
        workdir: &orders.workdir,
        command: &command,
        variables: &EnvChanges::default(),
        read: &Vec::from_iter(own.chain(orders.inputs.clone())),
        write: &[&enclosing.written[..], &[attempt.outbox()]].concat(),
        home: &attempt.folder,
    };
    enclosing.boundary.confine_program(machine, &request).map(Some)
}
