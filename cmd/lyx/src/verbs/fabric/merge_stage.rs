use std::path::{Path, PathBuf};

use sys::{Error, ErrorCode, Result};
use terminal::context::Context;
use terminal::output::Reply;

#[derive(clap::Args)]
pub struct MergeStage {
    /// Files or folders, as they now stand. From outside the task's worktree, they start at its top
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

impl MergeStage {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let pair = context.pair()?;
        let start = if context.folder.starts_with(&pair.warp) { &context.folder } else { &pair.warp };
        let paths = self.paths.iter().map(|path| from_the_top(&pair.warp, &start.join(path)));
        super::merge::report(&pair, steering::merging::stage(&pair, &paths.collect::<Result<Vec<_>>>()?)?, "")
    }
}

fn from_the_top(top: &Path, path: &Path) -> Result<PathBuf> {
    let plain = sys::fs::without_dots(path);
    plain.strip_prefix(top).map(Path::to_owned).map_err(|_| {
        Error::new(ErrorCode::BadInput, format!("{} is outside the task's worktree", plain.display()))
            .hint(format!("name a path in {}", top.display()))
    })
}
