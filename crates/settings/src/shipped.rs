//! The files that lyx ships, and whether the board's copies of them are edited or out of date.

use fabric::Hub;
use sys::{Result, fs};

use crate::config::SettingsModule;

/// One of the board's folders that start out with copies of the files that lyx ships. It displays as the folder's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ShippedFolder {
    Stencils,
    Recipes,
    Config,
}

/// A stencil, a recipe or a settings template as this lyx ships it, of which the board has a copy that can be edited.
pub struct ShippedFile {
    pub folder: ShippedFolder,
    /// The file's name without its extension.
    pub name: String,
    pub text: String,
}

/// The state of the board's copy of a shipped file: whether the operator has edited it, and whether lyx ships a newer
/// text than the copy started as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ShippedCopyState {
    Unchanged,
    Edited,
    /// The shipped file has changed since the copy was made.
    Behind,
    EditedAndBehind,
    /// The file is the operator's own: lyx ships none of that name.
    Own,
}

impl ShippedFolder {
    /// Returns the files that lyx ships for this folder.
    pub fn files(self) -> Vec<ShippedFile> {
        let file = |name: &str, text: &str| ShippedFile { folder: self, name: name.to_owned(), text: text.to_owned() };
        match self {
            Self::Stencils => stencils::SHIPPED.iter().map(|it| file(it.name, it.text)).collect(),
            Self::Recipes => recipes::SHIPPED.iter().map(|(name, text)| file(name, text)).collect(),
            Self::Config => SettingsModule::ALL.iter().map(|it| file(&it.to_string(), &it.template())).collect(),
        }
    }

    /// Returns `name` with the extension of this folder's files.
    pub fn file_name(self, name: &str) -> String {
        format!("{name}.{}", if self == Self::Stencils { "md" } else { "yaml" })
    }
}

impl ShippedFile {
    /// Returns the path of the board's copy, from the top of the board.
    pub fn path(&self) -> String {
        format!("{}/{}", self.folder, self.folder.file_name(&self.name))
    }

    /// Returns the path at which the board keeps the text that the copy started as. That text tells an operator's edits
    /// from a later lyx's changes.
    pub fn base_path(&self) -> String {
        format!("{}/.shipped/{}", self.folder, self.folder.file_name(&self.name))
    }

    /// Returns the text that the board's copy started as, and the copy. The shipped text stands in for a missing file.
    pub fn base_and_copy(&self, hub: &Hub) -> Result<[String; 2]> {
        let read = |path: String| {
            let path = hub.board_folder().join(path);
            if fs::occupied(&path) { fs::read_text(&path) } else { Ok(self.text.clone()) }
        };
        let copy = read(self.path())?;
        Ok([if copy == self.text { copy.clone() } else { read(self.base_path())? }, copy])
    }

    pub fn copy_state(&self, hub: &Hub) -> ShippedCopyState {
        // lyx writes only readable text, so an unreadable file has been edited.
        let Ok([base, copy]) = self.base_and_copy(hub) else { return ShippedCopyState::Edited };
        match (copy != base, base != self.text) {
            (false, false) => ShippedCopyState::Unchanged,
            (true, false) => ShippedCopyState::Edited,
            (false, true) => ShippedCopyState::Behind,
            (true, true) => ShippedCopyState::EditedAndBehind,
        }
    }
}

impl ShippedCopyState {
    /// Returns whether lyx ships a newer text than the copy started as.
    pub fn is_behind(self) -> bool {
        matches!(self, Self::Behind | Self::EditedAndBehind)
    }
}
