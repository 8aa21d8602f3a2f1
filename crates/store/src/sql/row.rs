//! The few kinds of value that both databases share, and reading typed ones from them.

use std::fmt::Display;
use std::sync::Arc;

use jiff::Timestamp;
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, IntoDeserializer};

use crate::{Result, StoreError};

/// PostgreSQL must be told the type of a null.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value {
    Number(Option<i64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

impl Value {
    pub(super) fn into_text(self) -> Option<String> {
        if let Self::Text(text) = self { text } else { None }
    }

    pub(super) fn into_number(self) -> Option<i64> {
        if let Self::Number(number) = self { number } else { None }
    }
}

macro_rules! value_from {
    ($($kind:ty => |$given:ident| $value:expr,)*) => {$(
        impl From<$kind> for Value {
            fn from($given: $kind) -> Self {
                $value
            }
        }
    )*};
}

value_from! {
    i64 => |number| Self::Number(Some(number)),
    Option<i64> => |number| Self::Number(number),
    String => |text| Self::Text(Some(text)),
    Option<String> => |text| Self::Text(text),
    &str => |text| text.to_owned().into(),
    &String => |text| text.clone().into(),
    Option<&str> => |text| Self::Text(text.map(str::to_owned)),
    &[u8] => |bytes| Self::Bytes(bytes.to_owned()),
}

#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) names: Arc<[String]>,
    pub(crate) values: Vec<Value>,
}

/// A column's name or position.
pub(crate) trait Column: Copy + Display {
    fn position(self, row: &Row) -> Option<usize>;
}

impl Column for usize {
    fn position(self, _: &Row) -> Option<usize> {
        Some(self)
    }
}

impl Column for &str {
    fn position(self, row: &Row) -> Option<usize> {
        row.names.iter().position(|name| name == self)
    }
}

fn unreadable(column: impl Column) -> StoreError {
    StoreError::Unusable(format!("the store holds a {column} that is missing or out of range"))
}

impl Row {
    fn value(&self, column: impl Column) -> Result<&Value> {
        column.position(self).and_then(|position| self.values.get(position)).ok_or_else(|| unreadable(column))
    }

    fn maybe_str(&self, column: impl Column) -> Result<Option<&str>> {
        match self.value(column)? {
            Value::Text(text) => Ok(text.as_deref()),
            Value::Number(None) => Ok(None),
            _ => Err(unreadable(column)),
        }
    }

    fn str(&self, column: impl Column) -> Result<&str> {
        self.maybe_str(column)?.ok_or_else(|| unreadable(column))
    }

    pub(crate) fn text<T: From<String>>(&self, column: impl Column) -> Result<T> {
        Ok(self.str(column)?.to_owned().into())
    }

    pub(crate) fn maybe_text<T: From<String>>(&self, column: impl Column) -> Result<Option<T>> {
        Ok(self.maybe_str(column)?.map(|text| text.to_owned().into()))
    }

    pub(crate) fn number<T: TryFrom<i64>>(&self, column: impl Column) -> Result<T> {
        self.maybe_number(column)?.and_then(|number| number.try_into().ok()).ok_or_else(|| unreadable(column))
    }

    pub(crate) fn maybe_number(&self, column: impl Column) -> Result<Option<i64>> {
        match self.value(column)? {
            Value::Number(number) => Ok(*number),
            Value::Text(None) => Ok(None),
            _ => Err(unreadable(column)),
        }
    }

    pub(crate) fn time(&self, column: impl Column) -> Result<Timestamp> {
        Timestamp::from_microsecond(self.number(column)?).map_err(|_| unreadable(column))
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, column: impl Column) -> Result<T> {
        Ok(serde_json::from_str(self.str(column)?)?)
    }

    pub(crate) fn maybe_json<T: DeserializeOwned>(&self, column: impl Column) -> Result<Option<T>> {
        Ok(self.maybe_str(column)?.map(serde_json::from_str).transpose()?)
    }

    /// An enum that was stored with `text::word`.
    pub(crate) fn word<T: DeserializeOwned>(&self, column: impl Column) -> Result<T> {
        let word: StrDeserializer<'_, serde_json::Error> = self.str(column)?.into_deserializer();
        Ok(T::deserialize(word)?)
    }

    /// The last column, if it holds bytes.
    pub(crate) fn into_bytes(mut self) -> Option<Vec<u8>> {
        if let Some(Value::Bytes(bytes)) = self.values.pop() { Some(bytes) } else { None }
    }
}
