//! A workspace with the data tools at hand.

use std::io::{Cursor, Read};

use hivewright_tools::{Workspace, data_tools};
use serde_json::Value;

pub(crate) struct Fixture {
    pub(crate) workspace: Workspace,
}

impl Fixture {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let workspace = Workspace::create_in(&std::env::temp_dir()).unwrap();
        for (path, text) in files {
            workspace.write(path, text.as_bytes()).unwrap();
        }
        Self { workspace }
    }

    pub(crate) async fn call(&self, name: &str, arguments: Value) -> Result<String, String> {
        let tool = data_tools().into_iter().find(|tool| tool.spec().name == name).unwrap();
        tool.call(&self.workspace, arguments).await.map_err(|error| error.0)
    }

    pub(crate) fn text(&self, path: &str) -> String {
        String::from_utf8(self.workspace.read(path).unwrap()).unwrap()
    }

    /// One part of an Office file.
    pub(crate) fn part(&self, path: &str, part: &str) -> String {
        let mut archive = zip::ZipArchive::new(Cursor::new(self.workspace.read(path).unwrap())).unwrap();
        let mut text = String::new();
        archive.by_name(part).unwrap().read_to_string(&mut text).unwrap();
        text
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text}");
    }
}
