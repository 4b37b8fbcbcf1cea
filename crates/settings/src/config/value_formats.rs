//! The ways in which a setting's value can be written, each with its limits.
//!
//! A field names its format as `#[serde(with = "As::<Time>")]`. A `bool`, a `String` and a `Vec<String>` need none.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use evidence::PathPatterns;
use formats::yaml::same_word;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::VariantNames;

/// Parses and validates one kind of value in a settings file, such as a time or a whole number between two limits.
pub(super) trait ValueFormat {
    /// The type that the value is read as.
    type Value;

    /// All allowed values, if they can be listed.
    const WORDS: &'static [&'static str] = &[];

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self::Value, D::Error>;
}

/// A value that has been read in the format `F`. It is the adapter by which serde and schemars use a [`ValueFormat`].
pub(super) struct As<F: ValueFormat>(pub F::Value);

/// The functions that `#[serde(with = "...")]` calls.
impl<F: ValueFormat> As<F> {
    /// Reads a field whose type is the format's value, or an `Option` of it.
    pub fn deserialize<'de, D: Deserializer<'de>, T: From<F::Value>>(deserializer: D) -> Result<T, D::Error> {
        F::read(deserializer).map(T::from)
    }

    /// Writes a field as its own type does, since a format is only for reading.
    pub fn serialize<S: Serializer, T: Serialize>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
        value.serialize(serializer)
    }
}

impl<'de, F: ValueFormat> Deserialize<'de> for As<F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        F::read(deserializer).map(Self)
    }
}

impl<F: ValueFormat> JsonSchema for As<F> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<F>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        if F::WORDS.is_empty() { json_schema!({}) } else { json_schema!({ "enum": F::WORDS }) }
    }
}

/// Reads one text and gives it to `parse`. If that returns `None`, the fault says that the value must be `expected`.
pub(super) fn parse_text<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: impl fmt::Display,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, D::Error> {
    let text = String::deserialize(deserializer)?;
    parse(&text).ok_or_else(|| D::Error::invalid_value(Unexpected::Str(&text), &expected.to_string().as_str()))
}

/// Reads one text that `is_valid` accepts. For any other, the fault says that the value must be `expected`.
pub(super) fn checked_text<'de, D: Deserializer<'de>>(
    deserializer: D,
    expected: &str,
    is_valid: impl FnOnce(&str) -> bool,
) -> Result<String, D::Error> {
    parse_text(deserializer, expected, |text| is_valid(text).then(|| text.to_owned()))
}

/// The format of a whole number from `LEAST` to `MOST`.
pub(super) struct Number<const LEAST: u32, const MOST: u32>;

impl<const LEAST: u32, const MOST: u32> ValueFormat for Number<LEAST, MOST> {
    type Value = u32;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
        parse_text(deserializer, format_args!("a whole number from {LEAST} to {MOST}"), |text| {
            text.trim().parse().ok().filter(|number| (LEAST..=MOST).contains(number))
        })
    }
}

/// The format of a length of time, such as `90s`, `45m` or `2h`, from a millisecond to seven days.
pub(super) struct Time;

impl ValueFormat for Time {
    type Value = Duration;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        let allowed = Duration::from_millis(1)..=Duration::from_hours(7 * 24);
        parse_text(deserializer, "a time such as 90s, 45m or 2h, up to 7d", |text| {
            humantime::parse_duration(&text.to_lowercase()).ok().filter(|time| allowed.contains(time))
        })
    }
}

/// The format of a [`Time`] that is raised to `MILLISECONDS` if it is shorter.
pub(super) struct TimeAtLeast<const MILLISECONDS: u64>;

impl<const MILLISECONDS: u64> ValueFormat for TimeAtLeast<MILLISECONDS> {
    type Value = Duration;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        Time::read(deserializer).map(|time| time.max(Duration::from_millis(MILLISECONDS)))
    }
}

/// The format of a length of time that is written as a whole number of days, from 0 to `MOST`.
pub(super) struct Days<const MOST: u32>;

impl<const MOST: u32> ValueFormat for Days<MOST> {
    type Value = Duration;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        Number::<0, MOST>::read(deserializer).map(|days| Duration::from_hours(u64::from(days) * 24))
    }
}

/// The format of a number of bytes, such as `512MiB` or `8GiB`. The least is one MiB.
pub(super) struct ByteSize;

impl ValueFormat for ByteSize {
    type Value = u64;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        parse_text(deserializer, "a size such as 512MiB or 8GiB", |text| {
            parse_size::Config::new().with_binary().parse_size(text.trim()).ok().filter(|bytes| *bytes >= 1 << 20)
        })
    }
}

/// The format of a server's address, which starts with `http://` or `https://`.
pub(super) struct HttpUrl;

impl ValueFormat for HttpUrl {
    type Value = String;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        parse_text(deserializer, "an address such as http://localhost:11434", |text| {
            let url = text.trim();
            (url.starts_with("http://") || url.starts_with("https://")).then(|| url.to_owned())
        })
    }
}

/// The format of one of the names that `T` lists, in any letter case.
pub(super) struct OneOf<T>(PhantomData<T>);

impl<T: FromStr + VariantNames> ValueFormat for OneOf<T> {
    type Value = T;

    const WORDS: &'static [&'static str] = T::VARIANTS;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        let text = String::deserialize(deserializer)?;
        let word = Self::WORDS.iter().find(|word| same_word(word, &text));
        word.and_then(|word| word.parse().ok()).ok_or_else(|| D::Error::unknown_variant(&text, Self::WORDS))
    }
}

/// The format of a type that parses its own text and words its own errors, such as an amount of money or a model.
/// A list reads as one text with commas between its items.
pub(super) struct Parsed<T>(PhantomData<T>);

impl<T: FromStr<Err = String>> ValueFormat for Parsed<T> {
    type Value = T;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_any(Self(PhantomData))
    }
}

impl<T: FromStr<Err = String>> Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a text")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// The format of a list whose items each have the format `F`.
pub(super) struct ListOf<F>(PhantomData<F>);

impl<F: ValueFormat> ValueFormat for ListOf<F> {
    type Value = Vec<F::Value>;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self::Value, D::Error> {
        Ok(Vec::<As<F>>::deserialize(deserializer)?.into_iter().map(|item| item.0).collect())
    }
}

/// The format of a list of path patterns, each written as a line of a `.gitignore`.
pub(super) struct Patterns;

impl ValueFormat for Patterns {
    type Value = PathPatterns;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathPatterns, D::Error> {
        PathPatterns::new(&Vec::<String>::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
