//! JSON files that carry their format's version.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, Result, fs};

/// A type that is kept on disk. Raise `VERSION` when an older lyx would misread it.
pub trait Stored: Serialize + DeserializeOwned {
    const VERSION: u32;
    /// The first version that a release has written. No earlier one is read.
    const OLDEST_VERSION: u32 = 1;
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    value: &'a T,
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

pub fn encode<T: Stored>(value: &T) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(&Versioned { version: T::VERSION, value }).map_err(|cause| {
        Error::new(Code::BadInput, format!("cannot store a value: {cause}")).hint("use paths that are valid UTF-8")
    })?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// `path` is what errors call the bytes.
pub fn decode<T: Stored>(bytes: &[u8], path: &Path) -> Result<T> {
    let damaged = |cause| {
        Error::new(Code::Damaged, format!("{} is damaged: {cause}", path.display()))
            .hint("in a weft, revert the commit that changed it; in a hub's _scratch, delete it; else restore it from a backup")
    };
    let Header { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version > T::VERSION {
        return Err(newer_format(path, version, T::VERSION));
    }
    if version < T::OLDEST_VERSION {
        let message = format!("{} has format version {version}, which no release of lyx has written", path.display());
        return Err(Error::new(Code::Damaged, message).hint("finish or remove its task with the lyx that made it"));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}

pub fn newer_format(path: &Path, found: u32, known: u32) -> Error {
    let message = format!(
        "{} is from a newer lyx: it has format version {found}, and this lyx reads up to {known}",
        path.display()
    );
    Error::new(Code::NewerFormat, message).hint("install a newer lyx")
}

pub fn load<T: Stored>(path: &Path) -> Result<Option<T>> {
    fs::read(path)?.map(|bytes| decode(&bytes, path)).transpose()
}

pub fn save<T: Stored>(path: &Path, value: &T) -> Result<()> {
    fs::write(path, encode(value)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Sample {
        name: String,
    }

    impl Stored for Sample {
        const VERSION: u32 = 2;
    }

    #[test]
    fn newer_and_damaged_files_are_told_apart() {
        let code = |text: &str| decode::<Sample>(text.as_bytes(), Path::new("x")).unwrap_err().code;
        assert_eq!(code(r#"{"version": 3, "renamed": 1}"#), Code::NewerFormat);
        assert_eq!(code(r#"{"version": 2, "na"#), Code::Damaged);
        let sample = Sample { name: "a".into() };
        assert_eq!(decode::<Sample>(&encode(&sample).unwrap(), Path::new("x")).unwrap(), sample);
    }
}
