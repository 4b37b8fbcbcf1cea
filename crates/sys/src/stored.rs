//! JSON files that carry their format's version.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode, Result, fs};

/// A type that is kept on disk as a JSON object, together with the version of its format.
pub trait Stored: Serialize + DeserializeOwned {
    /// The format's version. Raise it when an older lyx would misread the new format.
    const VERSION: u32;
    /// The first version that a release has written. No earlier one is read.
    const OLDEST_VERSION: u32 = 1;
}

/// A stored value as it is written: its own fields, and a `version` field beside them.
#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    value: &'a T,
}

/// The `version` field of a stored file, which is read and checked before the rest.
#[derive(Deserialize)]
struct VersionHeader {
    version: u32,
}

/// Returns `value` as indented JSON, with its format's version.
pub fn encode<T: Stored>(value: &T) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(&Versioned { version: T::VERSION, value }).map_err(|cause| {
        Error::new(ErrorCode::BadInput, format!("cannot store a value: {cause}")).hint("use paths that are valid UTF-8")
    })?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// Parses what [`encode`] has written. Fails if it is damaged or has a newer version; `path` is only for the error.
pub fn decode<T: Stored>(bytes: &[u8], path: &Path) -> Result<T> {
    let damaged = |cause| {
        Error::new(ErrorCode::Damaged, format!("{} is damaged: {cause}", path.display()))
            .hint("in a weft, revert the commit that changed it; in a hub's _scratch, delete it; else restore it from a backup")
    };
    let VersionHeader { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version > T::VERSION {
        return Err(newer_format(path, version, T::VERSION));
    }
    if version < T::OLDEST_VERSION {
        let message = format!("{} has format version {version}, which no release of lyx has written", path.display());
        return Err(Error::new(ErrorCode::Damaged, message).hint("finish or remove its task with the lyx that made it"));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}

/// Returns the error for a file whose format version, `found`, is above the `known` one.
pub fn newer_format(path: &Path, found: u32, known: u32) -> Error {
    let message = format!(
        "{} is from a newer lyx: it has format version {found}, and this lyx reads up to {known}",
        path.display()
    );
    Error::new(ErrorCode::NewerFormat, message).hint("install a newer lyx")
}

/// Reads the value that is stored at `path`, or returns `None` if there is no such file.
pub fn load<T: Stored>(path: &Path) -> Result<Option<T>> {
    fs::read(path)?.map(|bytes| decode(&bytes, path)).transpose()
}

/// Stores `value` at `path`, atomically and durably.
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
        const OLDEST_VERSION: u32 = 2;
    }

    #[test]
    fn newer_and_damaged_files_are_told_apart() {
        let code = |text: &str| decode::<Sample>(text.as_bytes(), Path::new("x")).unwrap_err().code;
        assert_eq!(code(r#"{"version": 3, "renamed": 1}"#), ErrorCode::NewerFormat);
        assert_eq!(code(r#"{"version": 2, "na"#), ErrorCode::Damaged);
        assert_eq!(code(r#"{"version": 1, "name": "a"}"#), ErrorCode::Damaged);
        let sample = Sample { name: "a".into() };
        assert_eq!(decode::<Sample>(&encode(&sample).unwrap(), Path::new("x")).unwrap(), sample);
    }
}
