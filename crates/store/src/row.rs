//! Reading typed values from the few column types that both databases share.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::{Result, StoreError};

pub(crate) fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

pub(crate) trait Columns {
    fn text<T: From<String>>(&self, column: &str) -> Result<T>;
    fn maybe_text<T: From<String>>(&self, column: &str) -> Result<Option<T>>;
    fn number<T: TryFrom<i64>>(&self, column: &str) -> Result<T>;
    fn maybe_number(&self, column: &str) -> Result<Option<i64>>;
    fn time(&self, column: &str) -> Result<Timestamp>;
    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T>;
    /// An enum that was stored with `text::word`.
    fn word<T: DeserializeOwned>(&self, column: &str) -> Result<T>;
}

fn out_of_range(column: &str) -> StoreError {
    StoreError::Unusable(format!("the store holds a {column} that is out of range"))
}

impl Columns for AnyRow {
    fn text<T: From<String>>(&self, column: &str) -> Result<T> {
        Ok(self.try_get::<String, _>(column)?.into())
    }

    fn maybe_text<T: From<String>>(&self, column: &str) -> Result<Option<T>> {
        Ok(self.try_get::<Option<String>, _>(column)?.map(T::from))
    }

    fn number<T: TryFrom<i64>>(&self, column: &str) -> Result<T> {
        T::try_from(self.try_get(column)?).map_err(|_| out_of_range(column))
    }

    fn maybe_number(&self, column: &str) -> Result<Option<i64>> {
        Ok(self.try_get(column)?)
    }

    fn time(&self, column: &str) -> Result<Timestamp> {
        Timestamp::from_microsecond(self.try_get(column)?).map_err(|_| out_of_range(column))
    }

    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        Ok(serde_json::from_str(&self.text::<String>(column)?)?)
    }

    fn word<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        Ok(serde_json::from_value(self.text(column)?)?)
    }
}
