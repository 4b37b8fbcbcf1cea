//! Uses a hub's remotes within the time limits of its settings.

use fabric::{Hub, Remotes};
use sys::Result;

use crate::config::load::timing_of;

/// Returns the hub's remotes, or `None` for a hub that does not push.
pub fn remotes(hub: &Hub) -> Result<Option<Remotes>> {
    hub.remotes(|| timing_of(Some(hub)))
}

/// In a hub that pushes, fetches from the remote and pushes the board to it. A failure to do so is only a warning,
/// since a later command can make up for it.
pub fn sync_board(hub: &Hub) -> Result<()> {
    let Some(remotes) = remotes(hub)? else { return Ok(()) };
    let exchange = || hub.board().open().map(drop).and_then(|()| remotes.push_shared(&hub.board()));
    if let Err(error) = remotes.fetch_all().and_then(|()| exchange()) {
        log::warn!(
            "the board is not in step with {}",
            error.message.strip_prefix("cannot use ").unwrap_or(&error.message)
        );
    }
    Ok(())
}
