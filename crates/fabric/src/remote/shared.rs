//! Pulling and pushing the board and the prime's weft, which any hub may change at any time.

use std::cell::RefCell;

use git::RefUpdate;
use sys::Result;

use super::Remotes;
use crate::SharedBranch;

/// How often a push is tried again after another hub's got in first.
const TRIES: usize = 8;

impl Remotes {
    /// Merges into `shared` what was last seen on the remote, and returns whether that has moved the branch.
    pub fn pull_shared(&self, shared: &SharedBranch) -> Result<bool> {
        let Some(theirs) = self.tracked(&shared.branch.reference())? else { return Ok(false) };
        let store = &mut shared.open()?.store;
        let before = store.last_commit().commit();
        let name_clashes = RefCell::new(Vec::new());
        store.merge(&theirs, |path, sides| {
            if let Some(content) = merge_new_entry(path, sides, &mut name_clashes.borrow_mut()) {
                return content;
            }
            let (merged, clash) = merge_file(path, sides);
            if let Some(what) = clash {
                let show = format!("git -C {} show {}:{path}", shared.folder.display(), theirs.short());
                log::warn!("another hub also changed {what}, and this hub's change wins; for the other: {show}");
            }
            merged
        })?;
        for (path, content) in name_clashes.take() {
            let mut names = (2..).map(|number| format!("{}-{number}.md", path.trim_end_matches(".md")));
            let Some(free) = names.find(|name| store.read(name) == Ok(None)) else { continue };
            log::warn!("another hub has added {path} too, so this hub's is now {free}");
            store.write(free, content);
            store.commit("Keep an entry whose name another hub has taken")?;
        }
        Ok(store.last_commit().commit() != before)
    }

    /// Pushes the commits of `shared`, merging the remote's first if there are new ones. Returns whether it has pushed
    /// anything.
    pub fn push_shared(&self, shared: &SharedBranch) -> Result<bool> {
        let reference = shared.branch.reference();
        let weft_repo = self.hub.open_weft_repo()?;
        let mut tries = 0;
        loop {
            let from = self.tracked(&reference)?;
            let to = weft_repo.tip(&reference)?;
            tries += 1;
            match from.as_ref().zip(to.as_ref()) {
                _ if from == to => return Ok(false),
                Some((from, to)) if !weft_repo.contains(to, from) => drop(self.pull_shared(shared)?),
                None if to.is_none() => return Ok(false),
                _ => {
                    let Err(error) = self.push(&[RefUpdate { reference: reference.clone(), from: from.clone(), to }])
                    else {
                        return Ok(true);
                    };
                    self.fetch_matching(std::slice::from_ref(&reference))?;
                    if self.tracked(&reference)? == from || tries > 2 * TRIES {
                        return Err(error);
                    }
                }
            }
        }
    }
}

/// Merges a task or a note that both hubs have added under one name: the remote's keeps the name, and its content is
/// returned. If this hub's differs, it is added to `name_clashes`. Returns `None` for any other file.
fn merge_new_entry(
    path: &str,
    [old, ours, theirs]: [&[u8]; 3],
    name_clashes: &mut Vec<(String, Vec<u8>)>,
) -> Option<Vec<u8>> {
    let is_an_entry = ["tasks/", "notes/"].iter().any(|folder| path.starts_with(folder)) && path.ends_with(".md");
    if !is_an_entry || !old.is_empty() || path.ends_with("/README.md") {
        return None;
    }
    let [our_lines, their_lines] =
        [ours, theirs].map(|file| file.split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"added:")));
    name_clashes.extend(our_lines.ne(their_lines).then(|| (path.to_owned(), ours.to_vec())));
    Some(theirs.to_vec())
}

/// Merges one file, given as `[old, ours, theirs]`. Returns the merged content, and a description of what both hubs
/// changed in different ways, if anything.
fn merge_file(path: &str, sides: [&[u8]; 3]) -> (Vec<u8>, Option<String>) {
    // lyx generates these files, and does so again at a task's next change. So this hub's version will do, unless the
    // remote's says that the task is done.
    if sides[1].starts_with(SharedBranch::GENERATED.as_bytes()) || path.starts_with("tasks/.runs/") {
        let is_done =
            serde_json::from_slice::<serde_json::Value>(sides[2]).is_ok_and(|theirs| theirs["state"] == "done");
        return (sides[if is_done { 2 } else { 1 }].to_vec(), None);
    }
    let (draft, is_clean) = git::merge_lines(sides);
    let by_keys = || {
        let [old, ours, theirs] = sides.map(sys::text::decode);
        formats::yaml::merge([&old?, &ours?, &theirs?], &sys::text::decode(&draft)?)
    };
    match (path.starts_with("config/") && path.ends_with(".yaml")).then(by_keys).flatten() {
        Some((text, keys)) => (text.into(), (!keys.is_empty()).then(|| format!("{} in {path}", keys.join(", ")))),
        None => (draft, (!is_clean).then(|| format!("the same lines of {path}"))),
    }
}
