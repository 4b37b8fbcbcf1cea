//! The `local` engine's agent: a helper process that sends the prompt to a local model, and writes its answer.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Error, ErrorCode, Machine, Result, fs};

use crate::money::LOCAL_MODEL_PREFIX;
use crate::orders::KeeperOrders;
use crate::{AgentEngine, AgentOutput, Attempt, LocalModelServer, TokensByModel};

/// The variable that holds the key for a server that needs one.
const KEY_VARIABLE: &str = "LYX_LOCAL_KEY";

/// The tokens that a local model has used in one attempt, as stored in `used.json` for the keeper to read.
#[derive(Serialize, Deserialize)]
struct LocalModelUsage {
    tokens: TokensByModel,
}

impl Stored for LocalModelUsage {
    const VERSION: u32 = 1;
}

/// Asks the model, and writes its answer to the outbox of the attempt in `folder`. This is the helper's `main`, which
/// runs under a keeper like any other agent.
pub fn answer(machine: &Machine, folder: &Path) -> Result<()> {
    let attempt = Attempt { folder: folder.to_owned() };
    let Some(KeeperOrders { engine: AgentEngine::Local(server), job, timeout, .. }) = stored::load(&attempt.orders())?
    else {
        return Err(Error::new(ErrorCode::Damaged, "this is no attempt of a local model's"));
    };
    let server = LocalModelServer { model: job.spec.model.or(server.model), ..server };
    let (text, usage) = server.chat(&fs::read_text(&attempt.prompt())?, machine.variable(KEY_VARIABLE), timeout)?;
    let tokens = TokensByModel([(format!("{LOCAL_MODEL_PREFIX}{}", server.model()?), usage)].into());
    stored::save(&usage_file(&attempt), &LocalModelUsage { tokens })?;
    fs::write(&attempt.outbox().join(AgentOutput::Answer.path()), text)
}

/// Returns the tokens that a local model has used in `attempt`. Under any other engine there are none.
pub(crate) fn tokens(attempt: &Attempt) -> TokensByModel {
    stored::load::<LocalModelUsage>(&usage_file(attempt)).ok().flatten().map(|used| used.tokens).unwrap_or_default()
}

fn usage_file(attempt: &Attempt) -> PathBuf {
    attempt.folder.join("used.json")
}
