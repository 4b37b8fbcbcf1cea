//! What to tell a person whose command or hook lacks something in lyx's worktrees.

use std::path::{Path, PathBuf};

use evidence::ProjectFiles;
use sys::Result;

use crate::Gateway;

impl Gateway<'_> {
    /// Returns hints on how to provide a program that was not found, the likeliest first.
    pub fn remedies_for_missing(&self, program: &str) -> Result<Vec<String>> {
        let checker = self.checker();
        let install = format!("install `{program}`, or put it on PATH");
        let Some(project) = &checker.project else { return Ok(vec![install]) };
        let project_files = ProjectFiles::of(checker.machine(), &project.checkout, self.git(), self.work().base())?;
        let usual =
            Vec::from_iter(project_files.setup_commands(&project.folder).into_iter().map(|it| it.command)).join(" && ");
        let set_up = |command: &str| format!("lyx config evidence --set setup={}", shell_words::quote(command));

        let mut remedies = Vec::new();
        if self.settings.setup.is_some() && !usual.is_empty() && !usual.contains(&format!("{program} ")) {
            remedies.push(format!("to install the project's packages in each worktree: {}", set_up(&usual)));
        }
        if let Some(folder) = self.untracked_folder_with(program, &project.checkout)? {
            remedies.push(self.remedy_by_copying(&format!("{}/", folder.display())));
        }
        let is_pythons = ["pytest", "tox", "nox", "coverage"].contains(&program);
        let venv = environment::Venv::usual(checker.machine(), &project.checkout, &project.folder);
        remedies.extend(is_pythons.then(|| {
            let folder = venv.as_ref().map_or(Path::new(".venv"), |venv| venv.folder());
            let pip = shell_words::quote(&folder.join("bin/pip").to_string_lossy()).into_owned();
            let make = if venv.is_some() { "" } else { "python3 -m venv .venv && " };
            format!("in your checkout: {make}{pip} install {program}")
        }));
        remedies.extend((!program.contains('/') && !is_pythons).then_some(install));
        remedies.push(format!("or have each worktree install it: {}", set_up("CMD")));
        Ok(remedies)
    }

    /// Returns the hint on how to have the user's untracked `path` copied into each worktree.
    pub fn remedy_by_copying(&self, path: &str) -> String {
        let list = self.worktree.include_list();
        let command = format!("echo {} >>{}", shell_words::quote(path), shell_words::quote(&list.to_string_lossy()));
        format!("the worktree lacks {path} of your checkout; to have it copied: {command}")
    }

    /// Returns the folder of the user's checkout that holds `program` and that no commit brings into a worktree, if
    /// any.
    fn untracked_folder_with(&self, program: &str, checkout: &Path) -> Result<Option<PathBuf>> {
        let named = Path::new(program.trim_start_matches("./"));
        let named = named.strip_prefix(self.worktree.folder()).unwrap_or(named);
        let places = [named.to_owned(), Path::new("node_modules/.bin").join(named)];
        let mut found = places.iter().filter(|place| place.is_relative() && checkout.join(place).is_file());
        let Some(file) = found.next() else { return Ok(None) };
        let folders = Vec::from_iter(file.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty()));
        let tracked = self.git().paths_existing_in(self.work().base(), &folders)?;
        Ok(folders.into_iter().rfind(|folder| !tracked.iter().any(|it| it == folder)).map(Path::to_owned))
    }
}
