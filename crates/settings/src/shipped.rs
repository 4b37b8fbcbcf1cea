//! The files that lyx ships, and whether the board's copies of them are edited or out of date.

use fabric::Hub;
use sys::{Result, fs};

use crate::config::Module;

/// One of the board's folders that start out with copies of the files that lyx ships. It displays as the folder's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
// rename: ShippedFolder
pub enum Shelf {
    Stencils,
    Recipes,
    Config,
}

/// A stencil, a recipe or a settings template as this lyx ships it, of which the board has a copy that can be edited.
// rename: ShippedFile
pub struct Shipped {
    // rename: folder
    pub shelf: Shelf,
    /// The file's name without its extension.
    pub name: String,
    pub text: String,
}

/// The state of the board's copy of a shipped file: whether the operator has edited it, and whether lyx ships a newer
/// text than the copy started as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
// rename: ShippedCopyState
pub enum Wear {
    Unchanged,
    Edited,
    /// The shipped file has changed since the copy was made.
    Behind,
    EditedAndBehind,
    /// The file is the operator's own: lyx ships none of that name.
    Own,
}

impl Shelf {
    /// Returns the files that lyx ships for this folder.
    // rename: files
    pub fn shipped(self) -> Vec<Shipped> {
        let file = |name: &str, text: &str| Shipped { shelf: self, name: name.to_owned(), text: text.to_owned() };
        match self {
            Self::Stencils => stencils::SHIPPED.iter().map(|it| file(it.name, it.text)).collect(),
            Self::Recipes => recipes::SHIPPED.iter().map(|(name, text)| file(name, text)).collect(),
            Self::Config => Module::ALL.iter().map(|it| file(&it.to_string(), &it.template())).collect(),
        }
    }

    /// Returns `name` with the extension of this folder's files.
    pub fn file_name(self, name: &str) -> String {
        format!("{name}.{}", if self == Self::Stencils { "md" } else { "yaml" })
    }
}

impl Shipped {
    /// Returns the path of the board's copy, from the top of the board.
    pub fn path(&self) -> String {
        format!("{}/{}", self.shelf, self.shelf.file_name(&self.name))
    }

    /// Returns the path at which the board keeps the text that the copy started as. That text tells an operator's edits
    /// from a later lyx's changes.
    pub fn base_path(&self) -> String {
        format!("{}/.shipped/{}", self.shelf, self.shelf.file_name(&self.name))
    }

    /// Returns the text that the board's copy started as, and the copy. The shipped text stands in for a missing file.
    // rename: base_and_copy
    pub fn sides(&self, hub: &Hub) -> Result<[String; 2]> {
        let read = |path: String| {
            let path = hub.board_folder().join(path);
            if fs::occupied(&path) { fs::read_text(&path) } else { Ok(self.text.clone()) }
        };
        let copy = read(self.path())?;
        Ok([if copy == self.text { copy.clone() } else { read(self.base_path())? }, copy])
    }

    // rename: copy_state
    pub fn wear(&self, hub: &Hub) -> Wear {
        // lyx writes only readable text, so an unreadable file has been edited.
        let Ok([base, copy]) = self.sides(hub) else { return Wear::Edited };
        match (copy != base, base != self.text) {
            (false, false) => Wear::Unchanged,
            (true, false) => Wear::Edited,
            (false, true) => Wear::Behind,
            (true, true) => Wear::EditedAndBehind,
        }
    }
}

impl Wear {
    /// Returns whether lyx ships a newer text than the copy started as.
    pub fn is_behind(self) -> bool {
        matches!(self, Self::Behind | Self::EditedAndBehind)
    }
}
