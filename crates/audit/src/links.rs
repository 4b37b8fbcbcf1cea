//! Finding absolute paths by which a change leads back into a checkout of the project. The uncommitted files there
//! could make a check pass for it.

use std::path::Path;

use environment::OtherCheckouts;
use evidence::is_manifest;
use gateway::Gateway;
use sys::Result;

/// Returns a complaint about the first symbolic link or dependency that the change adds and that names a checkout by
/// its absolute path, or `None` if there is none.
pub(crate) fn find_path_into_a_checkout(gateway: &Gateway) -> Result<Option<String>> {
    let git = gateway.git();
    let base = gateway.work().base();
    let head = git.head()?;
    for file in git.paths_changed(base, &head)? {
        let link = git.folder().join(&file).read_link().ok();
        let text = match link {
            Some(target) => Some(target.to_string_lossy().into_owned()),
            None if is_manifest(&file) => git.texts_in(&head, &[&file])?.pop().flatten(),
            None => None,
        };
        let Some(text) = text else { continue };
        let checkouts = OtherCheckouts::other_than(Path::new(""), &gateway.pair()?.hub.source_checkout)?;
        let before = git.texts_in(base, &[&file])?.pop().flatten().unwrap_or_default();
        let mut paths = checkouts.mentions(&text).into_iter().filter_map(|mention| text.get(mention.span));
        if let Some(path) = paths.find(|path| !before.contains(path)) {
            return Ok(Some(format!(
                "{} leads to {path}, which is a checkout on this machine and no part of what lands. Use a path that is \
                 relative and stays inside the project, and commit what it leads to.",
                file.display()
            )));
        }
    }
    Ok(None)
}
