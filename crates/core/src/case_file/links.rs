//! Cells that stand for a file beside the sheet: `file://PATH`.

use crate::case::Case;
use crate::media::{MediaFile, Numbered};
use crate::text::clip;
use crate::toolkit::Snapshot;
use crate::{Invalid, invalid};

pub(super) const PREFIX: &str = "file://";

/// What a file beside the sheet holds.
#[derive(Clone)]
pub enum Linked {
    Text(String),
    Media(MediaFile),
}

/// Reads a file by its path from the sheet's folder.
pub type Beside<'a> = &'a dyn Fn(&str) -> Result<Linked, Invalid>;

pub(super) fn no_folder(path: &str) -> Result<Linked, Invalid> {
    Err(invalid!(
        "it stands for the file {}, which did not come with the sheet; use `hivewright cases import` where both are",
        clip(path, 200)
    ))
}

fn path_in(cell: &str) -> Option<&str> {
    let (start, path) = cell.trim().split_at_checked(PREFIX.len())?;
    Some(path.trim()).filter(|path| start.eq_ignore_ascii_case(PREFIX) && !path.contains('\n'))
}

/// The files of one row.
pub(super) struct Links<'a> {
    /// `None` where cells are somebody's words, as in a log.
    beside: Option<Beside<'a>>,
    numbered: Numbered,
    paths: Vec<String>,
}

impl<'a> Links<'a> {
    pub(super) fn new(beside: Option<Beside<'a>>) -> Self {
        Self { beside, numbered: Numbered::default(), paths: Vec::new() }
    }

    pub(super) fn count(&self) -> usize {
        self.paths.len()
    }

    fn linked<'c>(&self, cell: &'c str) -> Result<Option<(&'c str, Linked)>, Invalid> {
        path_in(cell).zip(self.beside).map(|(path, beside)| Ok((path, beside(path)?))).transpose()
    }

    /// The cell itself, the text of its file, or the name in brackets under which its file is attached.
    pub(super) fn input(&mut self, cell: &str) -> Result<String, Invalid> {
        Ok(match self.linked(cell)? {
            None => cell.to_owned(),
            Some((_, Linked::Text(text))) => text,
            Some((path, Linked::Media(file))) => {
                self.paths.push(path.to_owned());
                self.numbered.add(file)?;
                self.mention_of_last()
            }
        })
    }

    pub(super) fn mention_of_last(&self) -> String {
        self.numbered.files.keys().next_back().map(|name| format!("[{name}]")).unwrap_or_default()
    }

    pub(super) fn answer(&self, cell: &str) -> Result<String, Invalid> {
        match self.linked(cell)? {
            None => Ok(cell.to_owned()),
            Some((_, Linked::Text(text))) => Ok(text),
            Some((path, Linked::Media(_))) => Err(invalid!("an answer is text, and {path} is not")),
        }
    }

    pub(super) fn into_files(self) -> Snapshot {
        self.numbered.files
    }

    pub(super) fn attach_to(self, case: &mut Case) {
        case.input.files = self.numbered.files;
        case.file_paths = self.paths;
    }
}
