//! A concept of the Open Knowledge Format: any front matter, which is kept, and a Markdown body.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::markdown::Page;
use crate::{Fault, Faults};

pub type Front = Map<String, Value>;

pub struct Concept {
    pub front: Front,
    pub body: String,
    file: String,
    yaml: String,
}

impl Concept {
    /// A file without front matter is a fault.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Faults> {
        let page = Page::split(file, &crate::text_of(file, bytes)?)?;
        page.required_yaml(file, "type: Requirement").and_then(|_| Self::of(file, &page))
    }

    /// For an index or a log, which need no front matter.
    pub fn parse_page(file: &str, bytes: &[u8]) -> Result<Self, Faults> {
        let page = Page::split(file, &crate::text_of(file, bytes)?)?;
        page.yaml(file).and_then(|_| Self::of(file, &page))
    }

    /// The page's YAML must have passed the bounded reader.
    fn of(file: &str, page: &Page) -> Result<Self, Faults> {
        let body = page.body.trim_start_matches('\n').trim_end().to_owned();
        let yaml = page.yaml_in_place().to_owned();
        let concept = Self { front: Front::new(), body, file: file.to_owned(), yaml };
        Ok(Self { front: concept.typed::<Option<Front>>()?.unwrap_or_default(), ..concept })
    }

    pub fn typed<T: DeserializeOwned>(&self) -> Result<T, Faults> {
        serde_yaml::from_str(&self.yaml).map_err(|error| {
            let said = error.to_string();
            let line = crate::yaml::line_of(&error, &self.yaml);
            Fault { line, ..Fault::in_file(&self.file, said.split(" at line ").next().unwrap_or(&said)) }.into()
        })
    }

    pub fn write(front: &Front, body: &str) -> String {
        let body = if body.is_empty() { String::new() } else { format!("\n{body}\n") };
        format!("---\n{}---\n{body}", serde_yaml::to_string(front).unwrap_or_default())
    }
}
