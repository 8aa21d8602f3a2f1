//! A list's search, filters and place, which are all in its address.

use hivewright_store::{Cursor, ListQuery};
use serde::{Deserialize, Serialize};

use crate::server::problem::Problem;

/// The rows on one page of a list.
pub(super) const ROWS: u32 = 50;

/// A form sends the fields that were left empty too, and links leave them out.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ListAddress {
    #[serde(skip_serializing_if = "String::is_empty")]
    cursor: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    q: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) skill: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    status: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    side: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    source: String,
}

impl ListAddress {
    pub(super) fn after(&self) -> Result<Option<Cursor>, Problem> {
        Ok(given(&self.cursor).map(str::parse).transpose()?)
    }

    /// For a list that has the filters with these names.
    pub(super) fn query(&self, names: &[&str]) -> Result<ListQuery, Problem> {
        let Self { skill, status, kind, side, source, .. } = self;
        let all = [("skill", skill), ("status", status), ("kind", kind), ("side", side), ("source", source)];
        let set = all.into_iter().filter(|(name, value)| names.contains(name) && !value.is_empty());
        let filters = set.map(|(name, value)| (name, value.clone())).collect();
        Ok(ListQuery { text: self.q.clone(), filters, after: self.after()?, limit: ROWS })
    }
}

pub(super) fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// The first `most` of `items`, and whether there were more. So ask the store for one more than is shown.
pub(super) fn first<T>(mut items: Vec<T>, most: u32) -> (Vec<T>, bool) {
    let is_cut = items.len() > most as usize;
    items.truncate(most as usize);
    (items, is_cut)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_cut_only_if_something_is_left_out() {
        assert_eq!(first(vec![1, 2], 2), (vec![1, 2], false));
        assert_eq!(first(vec![1, 2, 3], 2), (vec![1, 2], true));
    }
}
