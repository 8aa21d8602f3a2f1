//! A file of cases as a request's address names it: what it is called, its columns, and where its bytes are.

use hivewright_core::case_file::{self, Columns, Reading};
use hivewright_core::skill::Skill;
use hivewright_core::text::one_line;
use hivewright_core::{Digest, Invalid, invalid};
use hivewright_store::Store;

use super::problem::Problem;

pub(super) struct CaseFile {
    pub(super) name: String,
    pub(super) columns: Columns,
    /// Where the bytes were sent to `/api/v1/uploads` beforehand.
    pub(super) upload: Option<Digest>,
}

impl CaseFile {
    /// A struct cannot take a parameter that is repeated, as `input` may be.
    pub(super) fn named_in(parameters: &[(String, String)]) -> Self {
        let all = |name: &'static str| {
            parameters
                .iter()
                .filter(move |(key, value)| key == name && !value.is_empty())
                .map(|(_, value)| value.clone())
        };
        Self {
            name: one_line(all("filename").next().as_deref().unwrap_or("cases.csv"), 255),
            columns: Columns {
                input: all("input").collect(),
                expected: all("expected").next(),
                group: all("group").next(),
            },
            upload: all("upload").next().map(Digest::from),
        }
    }

    pub(super) async fn uploaded(&self, store: &Store) -> Result<Vec<u8>, Problem> {
        match &self.upload {
            Some(digest) if store.blob_size(digest).await?.is_some() => Ok(store.blob(digest).await?),
            _ => Err(invalid!(
                "that upload is not there, and each is kept only for a day; send the file again"
            )
            .into()),
        }
    }

    pub(super) fn read(&self, bytes: &[u8], skill: &Skill) -> Result<Reading, Invalid> {
        case_file::read(&self.name, bytes, &self.columns, &skill.variables(), Some(&skill.grader))
    }
}
