//! Changes a module's files, for `lyx config --set` and `lyx config edit`. It works while other keys have faults.

use std::path::PathBuf;

use fabric::Hub;
use formats::{did_you_mean, yaml};
use sys::{Error, ErrorCode, Result, fs};

use crate::config::files::{ModuleFiles, SettingsFile, SettingsLayer, VERSION};
use crate::config::module::SettingsModule;
use crate::config::remotes::sync_board;

impl SettingsModule {
    /// Sets all of `assignments` or none in a hub's files, keeping their comments, and returns the hub.
    ///
    /// Without a `layer`, each key goes to its usual one, and an empty value unsets the key in both of the hub's files.
    /// `adopt` finds or makes the hub, and is called only once the values are known to be valid.
    pub fn set_in_hub(
        self,
        layer: Option<SettingsLayer>,
        adopt: impl FnOnce() -> Result<Hub>,
        assignments: &[(String, String)],
    ) -> Result<Hub> {
        layer.map(|layer| self.require_layer(layer)).transpose()?;
        self.check_assignments(assignments)?;
        let hub = adopt()?;
        let mut board = hub.board().open()?;
        let existing_or_blank = |&layer| {
            Ok(SettingsFile::read(Some(&hub), self, layer)?
                .unwrap_or(self.blank_file(layer, self.path_in_hub(&hub, layer))))
        };
        let layers = self.layers().iter().filter(|layer| **layer != SettingsLayer::User);
        let before = ModuleFiles { module: self, files: layers.map(existing_or_blank).collect::<Result<_>>()? };
        let mut after = before.clone();
        for (name, value) in assignments {
            let key = self.key_named(name)?;
            match layer {
                None if value.is_empty() => after.unset(key)?,
                _ => after.set(layer.unwrap_or(self.usual_layer_of(key)), key, value)?,
            }
        }
        for (_, file) in before.files.iter().zip(&after.files).filter(|(old, new)| old.text != new.text) {
            match file.layer {
                SettingsLayer::Local => fs::write(&file.path, &file.text)?,
                _ => board.write(&self.relative_path(), file.text.as_str(), &format!("Set {self} config"))?,
            }
        }
        drop(board);
        for (name, _) in assignments.iter().filter(|(_, value)| !value.is_empty()) {
            let key = self.key_named(name)?;
            if layer.unwrap_or(self.usual_layer_of(key)) == SettingsLayer::Board
                && after.layer_of(key)? == SettingsLayer::Local
            {
                log::warn!(
                    "on this machine `{key}` has a value of its own; to drop that: \
                     lyx config {self} --local --set {key}="
                );
            }
        }
        sync_board(&hub).map(|()| hub)
    }

    /// Sets all of `assignments` or none in the user's own file. `hub` is only read, to warn of values that override
    /// the new ones.
    pub fn set_for_the_user(self, hub: Option<&Hub>, assignments: &[(String, String)]) -> Result<()> {
        self.check_assignments(assignments)?;
        let blank_file = self.blank_file(SettingsLayer::User, self.require_path(None, SettingsLayer::User)?);
        let mut user_files = ModuleFiles {
            module: self,
            files: vec![SettingsFile::read(None, self, SettingsLayer::User)?.unwrap_or(blank_file)],
        };
        assignments
            .iter()
            .try_for_each(|(name, value)| user_files.set(SettingsLayer::User, self.key_named(name)?, value))?;
        // People keep such files in a repository of their own, and link to them.
        let write = |file: &SettingsFile| fs::write(&file.path.canonicalize().unwrap_or(file.path.clone()), &file.text);
        user_files.files.iter().try_for_each(write)?;
        for (name, _) in assignments.iter().filter(|(_, value)| !value.is_empty()) {
            let key = self.key_named(name)?;
            if ModuleFiles::read(hub, self)
                .and_then(|all| all.layer_of(key))
                .is_ok_and(|layer| layer != SettingsLayer::User)
            {
                log::warn!("this hub has its own value of `{key}`; to drop that: lyx config {self} --set {key}=");
            }
        }
        Ok(())
    }

    /// Checks the new values apart from any file, so that a wrong one is not blamed on a file, and makes no hub.
    fn check_assignments(self, assignments: &[(String, String)]) -> Result<()> {
        let mut alone =
            ModuleFiles { module: self, files: vec![self.blank_file(SettingsLayer::Board, "--set".into())] };
        assignments
            .iter()
            .try_for_each(|(name, value)| alone.set(SettingsLayer::Board, self.key_named(name)?, value))?;
        alone.check().map_err(|error| without_locations(&error).hint(format!("lyx config {self}")))
    }

    /// Returns the path of the module's file in `layer`, for an editor to open. A missing file is made.
    pub fn file_to_edit(self, hub: Option<&Hub>, layer: SettingsLayer) -> Result<PathBuf> {
        self.require_layer(layer)?;
        let SettingsFile { path, text, .. } = self.blank_file(layer, self.require_path(hub, layer)?);
        if fs::occupied(&path) { Ok(path) } else { fs::write(&path, text).map(|()| path) }
    }

    fn require_path(self, hub: Option<&Hub>, layer: SettingsLayer) -> Result<PathBuf> {
        self.path_in_layer(hub, layer).ok_or_else(|| {
            Error::new(ErrorCode::BadConfig, "there is no folder for your own settings")
                .hint("set HOME or XDG_CONFIG_HOME")
        })
    }

    fn require_layer(self, layer: SettingsLayer) -> Result<()> {
        if self.layers().contains(&layer) {
            return Ok(());
        }
        let message = format!("`{self}` holds for everyone, so it has no values for one machine");
        Err(Error::new(ErrorCode::BadConfig, message).hint("leave out --local"))
    }

    /// Returns a file that sets nothing, as the file of `layer` starts.
    fn blank_file(self, layer: SettingsLayer, path: PathBuf) -> SettingsFile {
        let text = match layer {
            SettingsLayer::Local => format!(
                "# yaml-language-server: $schema=../../_board/schemas/{self}.json\n\
                 # For this machine alone, over the board's.\nversion: {VERSION}\n"
            ),
            SettingsLayer::User => {
                format!("# For all of your hubs. A hub's own settings override these.\nversion: {VERSION}\n")
            }
            SettingsLayer::Board | SettingsLayer::Default => self.template(),
        };
        SettingsFile { layer, path, text }
    }

    /// Returns the layer to which `--set` writes `key`, unless it is told another.
    fn usual_layer_of(self, key: &str) -> SettingsLayer {
        if self.keys().iter().any(|known| known.name == key && known.is_local) {
            SettingsLayer::Local
        } else {
            SettingsLayer::Board
        }
    }

    /// Returns the key that `name` means, as the module spells it. In an open module, any plain word is a key.
    fn key_named(self, name: &str) -> Result<&str> {
        let keys = self.keys().iter().map(|key| key.name);
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:@".contains(letter);
        let is_word = name.starts_with(char::is_alphabetic) && name.chars().all(is_plain) && !name.ends_with(':');
        let added = Some(name).filter(|name| self.is_open() && is_word && *name != "version");
        keys.clone().find(|key| yaml::same_word(key, name)).or(added).ok_or_else(|| {
            let message = match self.is_open() {
                true => format!("`{name}` cannot be a key; use one word that begins with a letter"),
                false => format!("the module `{self}` has no key `{name}`; {}", did_you_mean(name, keys)),
            };
            Error::new(ErrorCode::BadConfig, message).hint(format!("lyx config {self}"))
        })
    }
}

impl ModuleFiles {
    /// Sets `key` in the text of the file of `layer`. Nothing is written to disk.
    fn set(&mut self, layer: SettingsLayer, key: &str, value: &str) -> Result<()> {
        let Some(index) = self.files.iter().position(|file| file.layer == layer) else { return Ok(()) };
        let SettingsFile { path, text, .. } = &self.files[index];
        self.files[index].text =
            yaml::set(&path.to_string_lossy(), text, key, value).map_err(|it| self.error_for(it))?;
        self.inspect(|_| ()).map(drop)
    }

    /// Empties `key` in each of the hub's files that gives it a value.
    fn unset(&mut self, key: &str) -> Result<()> {
        while let layer @ (SettingsLayer::Local | SettingsLayer::Board) = self.layer_of(key)? {
            self.set(layer, key, "")?;
        }
        Ok(())
    }

    fn layer_of(&self, key: &str) -> Result<SettingsLayer> {
        self.inspect(|values| values.layer_of(key)).map(|(layer, _faults)| layer)
    }
}

/// Returns `error` without the file and line that begin each line of its message.
fn without_locations(error: &Error) -> Error {
    let lines = error.message.lines().map(|line| line.split_once(": ").map_or(line, |(_, message)| message));
    Error::new(error.code, lines.collect::<Vec<_>>().join("\n"))
}
