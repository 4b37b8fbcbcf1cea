//! A throwaway git repository, for the unit tests of crates whose logic works on real git.

#![expect(clippy::disallowed_methods, clippy::unwrap_used, reason = "only tests use it")]

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// A repository in a temporary folder, with one commit on the branch `main`. Dropping it deletes it.
pub struct TestRepository {
    /// The checkout. Its parent folder is free for the test's other files.
    pub folder: PathBuf,
    _temporary: TempDir,
}

impl Default for TestRepository {
    fn default() -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path().canonicalize().unwrap().join("project");
        fs::create_dir(&folder).unwrap();
        let repository = Self { folder, _temporary: temporary };
        repository.git("init --quiet --initial-branch=main");
        // The code under test runs git with the developer's own config, so these must override that.
        for setting in
            ["user.name Test", "user.email test@example.invalid", "commit.gpgSign false", "core.hooksPath hooks"]
        {
            repository.git(&format!("config {setting}"));
        }
        repository.commit("README", "A project.\n");
        repository
    }
}

impl TestRepository {
    /// Runs git with these words, which must succeed, and returns what it has printed.
    pub fn git(&self, words: &str) -> String {
        let mut git = Command::new("git");
        git.args(words.split(' ')).current_dir(&self.folder).env_clear();
        let output = git.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).output().unwrap();
        assert!(output.status.success(), "git {words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::write(self.folder.join(file), text).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    /// Writes a file and commits it.
    pub fn commit(&self, file: &str, text: &str) {
        self.write(file, text);
        self.git(&format!("add {file}"));
        self.git(&format!("commit --quiet --message={file}"));
    }
}
