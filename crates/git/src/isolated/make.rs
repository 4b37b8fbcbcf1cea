//! Making an isolated git directory, and filling it with copies of a checkout's refs, index, config and hooks.

use std::path::Path;

use sys::fs::{self, FilesByPath};
use sys::{IoContext, Lock, Result, stored, threads};

use super::{
    EXCLUDED, GLOBAL_CONFIG, GitRedirect, InitialCheckoutState, IsolatedGitDir, LOCK, MERGE_FILES, START, config,
};
use crate::git_dirs::{ISOLATED_FOLDER, LYX_WORKTREE};
use crate::hook_names::is_hook;
use crate::worktrees::GIT_CRYPT;
use crate::{Git, GitDirs};

/// How many levels of folders beside the hooks are copied.
const HELPER_DEPTH: u32 = 3;
/// A `pre-push` hook that refuses every push. It stops one to an address that the program has configured itself.
const PRE_PUSH_HOOK: &str = "#!/bin/sh\necho 'Nothing is pushed from here: lyx lands the work.' >&2\nexit 1\n";

impl Git {
    /// Makes an isolated git directory for a program that is to work in this checkout. The checkout does not point to
    /// it until [`IsolatedGitDir::activate`].
    ///
    /// `may_commit` says whether the program's commits and index are to become the checkout's when the directory is
    /// taken back.
    pub fn make_isolated_git_dir(&self, redirect: GitRedirect, may_commit: bool) -> Result<IsolatedGitDir> {
        let location = self.git_dirs()?;
        let unique = sys::process::unique_name();
        let name = format!("{:x}-{}", sys::clock::now().as_millisecond(), sys::text::abbreviate(&unique));
        let folder = location.private.join(ISOLATED_FOLDER).join(name);
        let lock = Lock::take_quietly(&folder.join(LOCK))?;
        let start = InitialCheckoutState { head: self.head()?, branch: self.current_branch()?, redirect, may_commit };
        let isolated = IsolatedGitDir { checkout: self.clone(), folder, start, _lock: lock };

        let (refs, config) = threads::both(|| isolated.ref_files(), || config::of(&isolated));
        let config::IsolatedConfig { text, global, hooks_folder } = config?;
        let mut files = refs?;
        files.insert("config".to_owned(), text.into());
        files.insert(GLOBAL_CONFIG.to_owned(), global.into());
        let originals = ["HEAD", "config", "packed-refs"].map(|name| (name.to_owned(), files[name].clone()));
        fs::write_files(&isolated.folder, &originals.into())?;
        fs::write_files(&isolated.directory(), &files)?;
        isolated.copy_state(&location)?;
        isolated.wrap_hooks(&hooks_folder)?;
        isolated.prepare_redirect()?;
        match redirect {
            GitRedirect::Wrapper => isolated.copy_users_work()?,
            _ => fs::write_files(&location.private, &[(LYX_WORKTREE.to_owned(), Vec::new())].into())?,
        }
        fs::replace_via(&isolated.folder, &isolated.folder.join(START), stored::encode(&isolated.start)?)?;
        isolated.sync_users_work()?;
        Ok(isolated)
    }
}

impl IsolatedGitDir {
    /// Returns the files that hold HEAD and all refs but the stash, by their paths in a git directory.
    fn ref_files(&self) -> Result<FilesByPath> {
        let listing = self.checkout.call(["for-each-ref", "--format=%(objectname) %(refname) %(symref)"]).bytes()?;
        let mut files = FilesByPath::new();
        let mut packed = Vec::new();
        for line in listing.split(|byte| *byte == b'\n') {
            match Vec::from_iter(line.split(|byte| *byte == b' '))[..] {
                [_, b"refs/stash", _] => {}
                [id, name, b""] => packed.extend([id, b" ", name, b"\n"].concat()),
                [_, name, target] => {
                    files.insert(String::from_utf8_lossy(name).into_owned(), [b"ref: ", target, b"\n"].concat());
                }
                _ => {}
            }
        }
        let InitialCheckoutState { head, branch, .. } = &self.start;
        let head = branch.as_ref().map_or(head.to_string(), |branch| format!("ref: {}", branch.reference()));
        files.insert("HEAD".to_owned(), format!("{head}\n").into());
        files.insert("packed-refs".to_owned(), packed);
        Ok(files)
    }

    /// Copies the index, a merge in progress and the files in `info` from the real git directories, and links to their
    /// objects, git-crypt keys and submodules.
    fn copy_state(&self, GitDirs { private, common }: &GitDirs) -> Result<()> {
        let directory = self.directory();
        fs::make_folder(&directory.join("refs/heads"))?;
        let shared_indexes = fs::entries(private)?.into_iter().map(|file| fs::name_of(&file));
        let shared_indexes = Vec::from_iter(shared_indexes.filter(|name| name.starts_with("sharedindex.")));
        let of_the_checkout = ["index", "info/sparse-checkout"].into_iter().chain(MERGE_FILES);
        for name in of_the_checkout.chain(shared_indexes.iter().map(String::as_str)) {
            // Git trusts an entry's recorded size and time only if they are older than the index file itself.
            fs::copy_with_time(&private.join(name), &directory.join(name))?;
        }
        fs::copy_with_time(&directory.join("index"), &self.original("index"))?;
        for name in ["shallow", "info/attributes", "info/grafts"] {
            fs::copy_with_time(&common.join(name), &directory.join(name))?;
        }

        let read = |file: &Path| fs::read(file).map(Option::unwrap_or_default);
        let excluded = [read(&common.join("info/exclude"))?, b"\n".into(), read(&private.join(EXCLUDED))?].concat();
        let alternates = format!("{}\n", common.join("objects").display());
        let files = [("info/exclude".to_owned(), excluded), ("objects/info/alternates".to_owned(), alternates.into())];
        fs::write_files(&directory, &files.into())?;
        fs::copy_with_time(&directory.join("info/exclude"), &self.original("exclude"))?;

        let link = |target: &Path, name: &str| {
            std::os::unix::fs::symlink(target, directory.join(name)).cannot("create", directory.join(name))
        };
        self.checkout.git_crypt_keys()?.map(|keys| link(&keys, GIT_CRYPT)).transpose()?;
        // The submodules of lyx's worktrees are clones that belong to that worktree alone.
        if self.start.redirect != GitRedirect::Wrapper {
            fs::make_folder(&private.join("modules"))?;
            link(&private.join("modules"), "modules")?;
        }
        Ok(())
    }

    /// Writes a wrapper script for each of the user's hooks, which are in the folder `theirs`.
    ///
    /// Git tells a hook in environment variables where the repository is. A test that the hook runs would then use this
    /// repository instead of its own temporary one, so the scripts unset those variables.
    fn wrap_hooks(&self, theirs: &Path) -> Result<()> {
        let ours = self.directory().join("hooks");
        fs::make_folder(&ours)?;
        let quoted = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
        let index = quoted(&self.directory().join("index"));
        let forgetting =
            format!("unset GIT_DIR GIT_WORK_TREE\n[ \"$GIT_INDEX_FILE\" != {index} ] || unset GIT_INDEX_FILE");
        let folder = self.checkout.folder().join(theirs);
        let is_among_the_projects_files = !self.checkout.git_folders()?.iter().any(|it| folder.starts_with(it));
        let mut scripts = FilesByPath::from([("pre-push".to_owned(), PRE_PUSH_HOOK.into())]);
        for entry in fs::entries(&folder).unwrap_or_default() {
            let name = fs::name_of(&entry);
            if is_hook(&entry) {
                // Called by its own path, since a hook may look for its helpers beside itself.
                let hook = quoted(&Path::new(".").join(theirs).join(&name));
                let script = format!("#!/bin/sh\n{forgetting}\n[ ! -x {hook} ] || exec {hook} \"$@\"\n");
                scripts.entry(name).or_insert(script.into());
            } else if !name.ends_with(".sample")
                && (!is_among_the_projects_files || !entry.is_dir() || name.ends_with(".d"))
            {
                // A hook may also ask git where the hooks are, and look for its helpers there.
                copy_helper(&entry, &ours.join(name), HELPER_DEPTH)?;
            }
        }
        fs::write_files(&ours, &scripts)?;
        scripts.keys().try_for_each(|name| fs::make_executable(&ours.join(name)))
    }
}

/// Copies a file, or a folder down to `depth` levels, that a hook may need. A symbolic link is followed, as it would
/// lead nowhere from its new place.
fn copy_helper(from: &Path, to: &Path, depth: u32) -> Result<()> {
    if from.is_file() {
        return fs::copy_with_time(from, to);
    }
    let entries = if depth > 0 { fs::entries(from).unwrap_or_default() } else { Vec::new() };
    entries.iter().try_for_each(|entry| copy_helper(entry, &to.join(fs::name_of(entry)), depth - 1))
}
