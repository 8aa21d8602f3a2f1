//! Reading a folder's files as text, and keeping track of which were used.

use std::collections::BTreeSet;

use super::layout::{File, Files, MAX_DOCUMENT_BYTES, MAX_PART_BYTES, SKILL_MD, SKILL_TOML};
use crate::text_file::{decode_exactly, with_unix_lines};
use crate::{Invalid, invalid};

/// A folder being read. The files that end up unused are its attachments.
pub(super) struct FolderReader<'a> {
    pub(super) files: &'a Files,
    pub(super) used: BTreeSet<String>,
    pub(super) warnings: Vec<String>,
}

impl<'a> FolderReader<'a> {
    /// The file with this path, or else with it in another letter case.
    fn find(&self, path: &str) -> Option<(&'a String, &'a File)> {
        let files = self.files;
        files.get_key_value(path).or_else(|| files.iter().find(|(found, _)| found.eq_ignore_ascii_case(path)))
    }

    fn exact_text(&mut self, path: &str, most: usize) -> Result<Option<String>, Invalid> {
        let Some((found, file)) = self.find(path) else { return Ok(None) };
        if file.bytes.len() > most {
            return Err(invalid!("{found} is larger than {} MiB; shorten it", most >> 20));
        }
        if found != path {
            self.warnings.push(format!("{found} is read as {path}; other programs may need that spelling"));
        }
        self.used.insert(found.clone());
        decode_exactly(found, &file.bytes).map(Some)
    }

    pub(super) fn text(&mut self, path: &str) -> Result<Option<String>, Invalid> {
        Ok(self.exact_text(path, MAX_PART_BYTES)?.map(with_unix_lines))
    }

    pub(super) fn bytes(&mut self, path: &str) -> Option<&'a [u8]> {
        let (found, file) = self.find(path)?;
        self.used.insert(found.clone());
        Some(&file.bytes)
    }

    /// The text of `SKILL.md`.
    pub(super) fn document(&mut self, folder_name: &str) -> Result<String, Invalid> {
        let text = self.exact_text(SKILL_MD, MAX_DOCUMENT_BYTES)?.ok_or_else(|| {
            invalid!("{folder_name} has no {SKILL_MD}; name the folder that holds that file")
        })?;
        // The first line shows the file's line ending. Any other carriage return is part of the text.
        let first_ending = text.matches(['\r', '\n']).next();
        Ok(if first_ending == Some("\r") { with_unix_lines(text) } else { text })
    }

    /// Without a `skill.toml` the folder may be a third party's, whose file has this name by chance.
    pub(super) fn list<T>(
        &mut self,
        path: &str,
        most: usize,
        parse: fn(&str) -> Result<Vec<T>, Invalid>,
    ) -> Result<Vec<T>, Invalid> {
        let Some((found, _)) = self.find(path) else { return Ok(Vec::new()) };
        let parse = |text: Option<String>| {
            parse(&with_unix_lines(text.unwrap_or_default())).map_err(|error| invalid!("{found}, {error}"))
        };
        match self.exact_text(path, most).and_then(parse) {
            Err(error) if self.find(SKILL_TOML).is_none() => {
                self.used.remove(found);
                self.warnings.push(format!("{found} is kept as an attachment ({error})"));
                Ok(Vec::new())
            }
            result => result,
        }
    }
}
