//! Where a report goes. That is checked before any model is paid.

use std::fs;
use std::path::{Path, PathBuf};

use hivewright_colony::Error;
use hivewright_core::{Invalid, invalid};

use super::document::Document;
use super::{csv, markdown, markup};

#[derive(Clone, Copy)]
enum Format {
    Csv,
    Jsonl,
    Markdown,
    Html,
    Junit,
}

pub(crate) struct ReportFile {
    path: PathBuf,
    format: Format,
}

impl ReportFile {
    /// A report takes the place of an earlier one, but is never one of the command's `inputs`, or inside one.
    pub(crate) fn new(path: &Path, inputs: &[&Path]) -> Result<Self, Invalid> {
        let name = path.display();
        let format = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "csv" => Format::Csv,
            "jsonl" => Format::Jsonl,
            "md" => Format::Markdown,
            "html" | "htm" => Format::Html,
            "xml" => Format::Junit,
            _ => {
                return Err(invalid!(
                    "a report's name ends in .csv, .jsonl, .md, .html or .xml (JUnit), unlike {name}"
                ));
            }
        };
        let unwritable = |error| invalid!("cannot write {name}: {error}");
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let folder = fs::create_dir_all(folder).and_then(|()| folder.canonicalize()).map_err(unwritable)?;
        let target =
            path.canonicalize().unwrap_or_else(|_| folder.join(path.file_name().unwrap_or_default()));
        if inputs.iter().filter_map(|input| input.canonicalize().ok()).any(|input| target.starts_with(input))
        {
            return Err(invalid!(
                "{name} would be part of what is evaluated; give the report another name or folder"
            ));
        }
        if target.is_dir() {
            return Err(invalid!("{name} is a folder; name a file for the report"));
        }
        tempfile::tempfile_in(folder).map_err(unwritable)?;
        Ok(Self { path: path.to_owned(), format })
    }

    pub(crate) fn write(&self, document: &Document<'_>) -> Result<(), Error> {
        let write = || -> Result<(), Box<dyn std::error::Error>> {
            let bytes = match self.format {
                Format::Csv => csv::write(document)?,
                Format::Jsonl => (document.lines)().into(),
                Format::Markdown => markdown::write(document).into(),
                Format::Html => markup::html(document)?.into(),
                Format::Junit => markup::junit(document)?.into(),
            };
            Ok(fs::write(&self.path, bytes)?)
        };
        write().map_err(|error| Error::Failed(format!("cannot write {}: {error}", self.path.display())))
    }
}
