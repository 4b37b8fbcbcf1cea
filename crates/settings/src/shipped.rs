//! The files that lyx ships, and how the board's copies of them stand.

use fabric::Hub;
use sys::{Result, fs};

use crate::config::Module;

/// A folder of the board that begins with shipped files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Shelf {
    Stencils,
    Recipes,
    Config,
}

/// A file as this lyx ships it.
pub struct Shipped {
    pub shelf: Shelf,
    pub name: String,
    pub text: String,
}

/// How the board's copy of a shipped file stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Wear {
    Unchanged,
    Edited,
    /// The shipped one has changed since the copy was made.
    Behind,
    EditedAndBehind,
    /// There is no shipped one.
    Own,
}

impl Shelf {
    pub fn shipped(self) -> Vec<Shipped> {
        let file = |name: &str, text: &str| Shipped { shelf: self, name: name.to_owned(), text: text.to_owned() };
        match self {
            Self::Stencils => stencils::SHIPPED.iter().map(|it| file(it.name, it.text)).collect(),
            Self::Recipes => recipes::SHIPPED.iter().map(|(name, text)| file(name, text)).collect(),
            Self::Config => Module::ALL.iter().map(|it| file(&it.to_string(), &it.template())).collect(),
        }
    }

    pub fn file_name(self, name: &str) -> String {
        format!("{name}.{}", if self == Self::Stencils { "md" } else { "yaml" })
    }
}

impl Shipped {
    /// From the board's top.
    pub fn path(&self) -> String {
        format!("{}/{}", self.shelf, self.shelf.file_name(&self.name))
    }

    /// Of what the copy started as, by which an operator's edits are told from a later lyx's.
    pub fn base_path(&self) -> String {
        format!("{}/.shipped/{}", self.shelf, self.shelf.file_name(&self.name))
    }

    /// The text that the board's copy started as, and the copy. The shipped one stands in for a missing file.
    pub fn sides(&self, hub: &Hub) -> Result<[String; 2]> {
        let read = |path: String| {
            let path = hub.board_folder().join(path);
            if fs::occupied(&path) { fs::read_text(&path) } else { Ok(self.text.clone()) }
        };
        let copy = read(self.path())?;
        Ok([if copy == self.text { copy.clone() } else { read(self.base_path())? }, copy])
    }

    pub fn wear(&self, hub: &Hub) -> Wear {
        // What cannot be read is not what lyx wrote.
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
    pub fn is_behind(self) -> bool {
        matches!(self, Self::Behind | Self::EditedAndBehind)
    }
}
