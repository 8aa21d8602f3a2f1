//! Working without tool calls: the model writes each file as its reply, and the calls that save it are made for it.
//!
//! A small model writes far better code, SQL and prose as plain text than inside a call's JSON.

use serde_json::{Value, json};

use crate::chat::Reply;
use crate::content::is_document;
use crate::edit::{self, Folder};
use crate::skill::Write;

const CODE_FORMAT: &str = include_str!("code_format.md");

#[derive(Debug, Clone)]
pub struct Direct {
    /// One reply for each. With none, there is one reply, whose code blocks change `folder`.
    writes: Vec<Write>,
    folder: Folder,
    /// The files that a query reads.
    tables: Vec<String>,
    /// Which of `writes` is being asked for.
    at: usize,
}

/// What saves a reply, and what is left of it for the user.
pub(super) struct Saving {
    pub(super) calls: Vec<(&'static str, Value)>,
    pub(super) answer: String,
}

fn write_file(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({ "path": path, "content": content }))
}

impl Direct {
    pub fn new(writes: Vec<Write>, folder: Folder, tables: Vec<String>) -> Self {
        Self { writes, folder, tables, at: 0 }
    }

    /// The tools that it cannot do without.
    pub fn tools(&self) -> Vec<&'static str> {
        match self.writes.is_empty() {
            true => vec![write_file("", "").0],
            false => {
                self.writes.iter().flat_map(|write| self.calls(write, "")).map(|(tool, _)| tool).collect()
            }
        }
    }

    /// What the model is to reply with next.
    pub fn ask(&self) -> &str {
        self.writes.get(self.at).map_or(CODE_FORMAT, |write| &write.ask).trim()
    }

    pub(super) fn is_query(&self) -> bool {
        self.writes.get(self.at).is_some_and(|write| write.table.is_some())
    }

    /// Moves on to the next reply, if there is one.
    pub(super) fn advance(&mut self) -> bool {
        let has_next = self.at + 1 < self.writes.len();
        self.at += usize::from(has_next);
        has_next
    }

    /// Goes back to the first file that `complaint` names, or else stays at the last.
    pub(super) fn rewind(&mut self, complaint: &str) {
        let named = Vec::from_iter(edit::paths(complaint));
        let is_named = |write: &Write| write.paths().any(|path| named.contains(&path));
        self.at = self.writes.iter().position(is_named).unwrap_or(self.at);
    }

    /// A reply that was cut off saves only the code blocks that are whole.
    pub(super) fn take(&mut self, reply: &Reply) -> Saving {
        let wrote = |paths: Vec<&str>| format!("Wrote {}.", paths.join(", "));
        let Some(write) = self.writes.get(self.at) else {
            let written = self.folder.take(&reply.text, reply.truncated);
            let calls = Vec::from_iter(written.files.iter().map(|(path, content)| write_file(path, content)));
            let is_mute = written.words.is_empty() && !calls.is_empty();
            let answer = if is_mute {
                wrote(written.files.keys().map(String::as_str).collect())
            } else {
                written.words
            };
            return Saving { calls, answer };
        };
        let text = match &write.file {
            _ if write.table.is_some() => edit::last_block(&reply.text),
            Some(path) if !is_document(path) => edit::block_for(path, &reply.text),
            _ => edit::unfenced(&reply.text),
        };
        let calls = if reply.truncated || text.is_empty() { Vec::new() } else { self.calls(write, &text) };
        Saving { calls, answer: wrote(self.writes.iter().flat_map(Write::paths).collect()) }
    }

    fn calls(&self, write: &Write, text: &str) -> Vec<(&'static str, Value)> {
        let query =
            |table| ("sql", json!({ "file": self.tables.join(", "), "query": text, "save_as": table }));
        let save = |path: &String| match path.ends_with(".docx") {
            true => ("write_docx", json!({ "path": path, "markdown": text })),
            false => write_file(path, &format!("{text}\n")),
        };
        write.file.iter().map(save).chain(write.table.iter().map(query)).collect()
    }
}
