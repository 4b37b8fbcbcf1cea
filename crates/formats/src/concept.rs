//! Reads and writes a concept of the Open Knowledge Format (OKF): a Markdown file with front matter, whose keys are all
//! kept.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::markdown::MarkdownPage;
use crate::{FileFault, FileFaults};

/// The YAML front matter of a Markdown file, as a map from each key to its value in JSON.
pub type FrontMatter = Map<String, Value>;

/// One document of the Open Knowledge Format (OKF): a Markdown file, parsed into its front matter and its body. lyx
/// keeps and exchanges its records in this format.
pub struct OkfConcept {
    /// The whole front matter, with any keys that lyx does not know.
    pub front: FrontMatter,
    pub body: String,
    /// The file's name, for faults.
    file: String,
    /// The text of the front matter, on the lines that it has in the file.
    yaml: String,
}

impl OkfConcept {
    /// Parses a concept's file. It is a fault if the file has no front matter.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, FileFaults> {
        let page = MarkdownPage::split(file, &crate::text_of(file, bytes)?)?;
        page.required_yaml(file, "type: Requirement").and_then(|_| Self::of(file, &page))
    }

    /// Parses a file that needs no front matter, such as an index or a log.
    pub fn parse_with_optional_front_matter(file: &str, bytes: &[u8]) -> Result<Self, FileFaults> {
        let page = MarkdownPage::split(file, &crate::text_of(file, bytes)?)?;
        page.yaml(file).and_then(|_| Self::of(file, &page))
    }

    /// Makes a concept of `page`. Its front matter must have been accepted by [`crate::yaml`], which bounds what it
    /// reads.
    fn of(file: &str, page: &MarkdownPage) -> Result<Self, FileFaults> {
        let body = page.body.trim_start_matches('\n').trim_end().to_owned();
        let yaml = page.yaml_in_place().to_owned();
        let concept = Self { front: FrontMatter::new(), body, file: file.to_owned(), yaml };
        Ok(Self { front: concept.deserialize_front_matter::<Option<FrontMatter>>()?.unwrap_or_default(), ..concept })
    }

    /// Deserializes the front matter as a `T`. An error becomes a fault, with its line in the file if that is known.
    pub fn deserialize_front_matter<T: DeserializeOwned>(&self) -> Result<T, FileFaults> {
        serde_yaml::from_str(&self.yaml).map_err(|error| {
            let said = error.to_string();
            let line = crate::yaml::line_of(&error, &self.yaml);
            FileFault { line, ..FileFault::in_file(&self.file, said.split(" at line ").next().unwrap_or(&said)) }.into()
        })
    }

    /// Returns the text of a concept's file that has this front matter and this body.
    pub fn write(front: &FrontMatter, body: &str) -> String {
        let body = if body.is_empty() { String::new() } else { format!("\n{body}\n") };
        format!("---\n{}---\n{body}", serde_yaml::to_string(front).unwrap_or_default())
    }
}
