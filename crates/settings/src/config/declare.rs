//! How a settings module is declared: as one struct, with one field for each setting.

use formats::yaml::YamlEntry;
use schemars::{JsonSchema, Schema};
use serde::de::{DeserializeOwned, Deserializer, Error, Visitor, value};
use serde::forward_to_deserialize_any;

/// The keyword by which a field's schema says that `--set` keeps the setting on this machine.
pub(super) const LOCAL_KEYWORD: &str = "x-local";

/// A struct that declares the settings of one module, and holds their values once the module's files are read.
pub(super) trait SettingsStruct: JsonSchema + Sized {
    /// Whether the operator may add keys.
    const IS_OPEN: bool = false;

    /// Returns each declared key with its default, as a file would write it. The text is empty if there is no default.
    fn defaults() -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    /// Reads the struct from the keys that have a value. A wrong value is noted as a fault of its file.
    fn read(entries: &[YamlEntry<'_>]) -> Option<Self>;
}

/// Declares a settings module as a serde and schemars struct, whose fields may end in `= "default"`.
///
/// - The struct's `#[schemars(title = "...")]` and each field's doc comment are shown to users.
/// - A default is the text that a file would hold, and is read as a file's value is. It is not a `#[serde(default)]`,
///   because users are shown that very text, and not in the schema, because loading builds no schema.
/// - A field without a default is a plain `Option`, or has `#[serde(default)]`.
/// - `#[serde(with = "As::<...>")]` names the field's format, from `value_formats`.
/// - `#[schemars(transform = local)]` makes `--set` keep the value on this machine.
macro_rules! settings_struct {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty $(= $default:literal)?,)*
        }
    ) => {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        $(#[$attribute])*
        $visibility struct $name {
            // Without `skip_serializing`, schemars would serialize each `#[serde(default)]` into the schema.
            $($(#[$field_attribute])* #[schemars(skip_serializing)] $field_visibility $field: $type,)*
        }

        impl $crate::config::declare::SettingsStruct for $name {
            fn defaults() -> Vec<(&'static str, &'static str)> {
                let keys = $crate::config::declare::field_names::<Self>();
                keys.iter().copied().zip([$(concat!($($default)?)),*]).collect()
            }

            fn read(entries: &[formats::yaml::YamlEntry<'_>]) -> Option<Self> {
                formats::yaml::deserialize_entries(entries)
            }
        }
    };
}
pub(super) use settings_struct;

/// Marks a field's schema as that of a setting which `--set` keeps on this machine.
pub(super) fn local(schema: &mut Schema) {
    schema.insert(LOCAL_KEYWORD.to_owned(), true.into());
}

/// Returns the names by which serde reads the fields of the struct `T`, in their order.
pub(super) fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut recorder = FieldNameRecorder(&[]);
    drop(T::deserialize(&mut recorder));
    recorder.0
}

/// A serde deserializer that has no data, and only records which fields a struct asks for.
struct FieldNameRecorder(&'static [&'static str]);

impl<'de> Deserializer<'de> for &mut FieldNameRecorder {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(Self::Error::custom("there is no data"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        self.0 = fields;
        self.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
