//! `lyx fabric merge-stage`.

use std::path::{Path, PathBuf};

use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;

// The arguments of `lyx fabric merge-stage`, which marks conflicted files in a task's merge as resolved.
#[derive(clap::Args)]
pub struct FabricMergeStageArguments {
    /// Files or folders, as they now stand. From outside the task's worktree, they start at its top
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

impl FabricMergeStageArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let pair = context.pair()?;
        let start = if context.folder.starts_with(&pair.warp) { &context.folder } else { &pair.warp };
        let paths = self.paths.iter().map(|path| relative_to_worktree(&pair.warp, &start.join(path)));
        super::merge::merge_reply(&pair, steering::merging::stage(&pair, &paths.collect::<Result<Vec<_>>>()?)?, "")
    }
}

/// Returns `path` relative to `top`, the top of the task's worktree. Fails if the path is outside that.
fn relative_to_worktree(top: &Path, path: &Path) -> Result<PathBuf> {
    let plain = sys::fs::without_dots(path);
    plain.strip_prefix(top).map(Path::to_owned).map_err(|_| {
        Error::new(ErrorCode::BadInput, format!("{} is outside the task's worktree", plain.display()))
            .hint(format!("name a path in {}", top.display()))
    })
}
