//! A skill as a folder in the open Agent Skills format, with Hivewright's own files beside `SKILL.md`.

mod examples;
mod front_matter;
mod generated;
mod lessons;
mod settings;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use self::settings::Settings;
use super::{Attachment, MAX_POOL, Nearest, Skill};
use crate::text_file::{decode_exactly, with_unix_lines};
use crate::{Digest, Invalid, invalid, parse_toml};

pub const MAX_FILES: usize = 1000;
pub const MAX_BYTES: u64 = 32 << 20;
/// For settings, schemas, lessons and fixed examples, which are parsed whole and go into every request.
const MAX_PART_BYTES: usize = 1 << 20;
/// `SKILL.md` repeats those in its generated section.
const MAX_DOCUMENT_BYTES: usize = 4 * MAX_PART_BYTES;

const SKILL_MD: &str = "SKILL.md";
const SKILL_TOML: &str = "skill.toml";
const LESSONS: &str = "lessons.md";
const EXAMPLES: &str = "examples.jsonl";
const POOL: &str = "pool.jsonl";
const DEFAULT_NEAREST: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub bytes: Vec<u8>,
    pub executable: bool,
}

/// A folder's files, by their relative path with `/` between its parts.
pub type Files = BTreeMap<String, File>;

#[derive(Debug, Clone, PartialEq)]
pub struct Loaded {
    pub skill: Skill,
    /// The attachments' bytes.
    pub blobs: Vec<Vec<u8>>,
    pub warnings: Vec<String>,
}

/// Loads what it can of a folder that bends the format, with a warning for each bend.
pub fn read(folder_name: &str, files: &Files) -> Result<Loaded, Invalid> {
    check_size(folder_name, files)?;
    files.keys().try_for_each(|path| check_path(path))?;
    let mut folder = Folder { files, used: BTreeSet::new(), warnings: Vec::new() };

    let document = folder.document(folder_name)?;
    let (mut skill, body) = front_matter::read(folder_name, &document, &mut folder.warnings)?;
    let section = generated::split(body, &mut folder.warnings);
    skill.instructions = section.instructions;

    let settings = folder
        .text(SKILL_TOML)?
        .map(|text| parse_toml::<Settings>(SKILL_TOML, &text))
        .transpose()?
        .unwrap_or_default();
    settings.apply(&mut skill, &mut folder)?;
    let path = |usual| {
        own_path(usual, |path| settings.attachments.iter().any(|taken| taken.eq_ignore_ascii_case(path)))
    };
    skill.lessons = folder.list(&path(LESSONS), MAX_PART_BYTES, lessons::read)?;
    skill.examples = folder.list(&path(EXAMPLES), MAX_PART_BYTES, examples::read)?;
    let pool = folder.list(&path(POOL), MAX_BYTES as usize, |text| match examples::read(text)? {
        pool if pool.len() > MAX_POOL => {
            Err(invalid!("line {}: the limit is {MAX_POOL} examples", MAX_POOL + 1))
        }
        pool => Ok(pool),
    })?;
    skill.nearest = match (settings.nearest_count(), pool.is_empty()) {
        (None, true) => None,
        (Some(_), true) => {
            return Err(invalid!("{SKILL_TOML} has [nearest], so add examples to {}", path(POOL)));
        }
        (count, false) => Some(Nearest { count: count.unwrap_or(DEFAULT_NEAREST), pool }),
    };
    if section.had_content && generated::content(&skill, POOL).is_empty() {
        folder.warnings.push(format!(
            "the generated section of {SKILL_MD} is left out, and the files that it was made from are missing; \
             add the whole folder to keep its lessons, examples and output"
        ));
    }

    let mut blobs = Vec::new();
    for (path, file) in files {
        if !folder.used.contains(path) || settings.attachments.contains(path) {
            let attachment = Attachment { digest: Digest::of(&file.bytes), executable: file.executable };
            skill.attachments.insert(path.clone(), attachment);
            blobs.push(file.bytes.clone());
        }
    }
    skill.validate()?;
    Ok(Loaded { skill, blobs, warnings: folder.warnings })
}

/// A folder that the reference validator accepts once it is named after the skill, and that [`read`] reads back.
pub fn write(skill: &Skill, blobs: &BTreeMap<Digest, Vec<u8>>) -> Result<Files, Invalid> {
    skill.validate()?;
    let mut files = Files::new();
    let mut taken = BTreeSet::new();
    for (path, Attachment { digest, executable }) in &skill.attachments {
        check_path(path)?;
        let top = path.split('/').next().unwrap_or(path);
        if top == SKILL_MD || top.eq_ignore_ascii_case(SKILL_TOML) {
            return Err(invalid!("the attachment {path:?} has the name of the skill's own {top}; rename it"));
        }
        let bytes = blobs.get(digest).ok_or_else(|| invalid!("the contents of {path:?} are missing"))?;
        files.insert(path.clone(), File { bytes: bytes.clone(), executable: *executable });
        // Some file systems ignore letter case.
        taken.insert(top.to_lowercase());
    }

    let mut passed_over = Vec::new();
    let [lessons_path, examples_path, pool_path] = [LESSONS, EXAMPLES, POOL].map(|usual| {
        own_path(usual, |path| taken.get(path).inspect(|path| passed_over.push((*path).clone())).is_some())
    });
    let mut add = |path: &str, text: String| {
        if !text.is_empty() {
            files.insert(path.to_owned(), File { bytes: text.into_bytes(), executable: false });
        }
    };
    let settings = Settings::of(skill, passed_over, |usual, schema| {
        let path = own_path(usual, |path| taken.contains(path));
        add(&path, format!("{schema:#}\n"));
        path
    })?;
    add(SKILL_TOML, settings.to_toml()?);
    add(&lessons_path, lessons::write(&skill.lessons));
    add(&examples_path, examples::write(&skill.examples));
    add(&pool_path, examples::write(skill.nearest.as_ref().map_or(&[], |nearest| &nearest.pool)));
    add(SKILL_MD, front_matter::write(skill) + &generated::body(skill, &pool_path));
    Ok(files)
}

/// Where one of Hivewright's files goes. It gives way to an attachment that has its usual name.
fn own_path(usual: &str, mut is_taken: impl FnMut(&str) -> bool) -> String {
    let mut path = usual.to_owned();
    while is_taken(&path) {
        path.insert_str(0, "hivewright-");
    }
    path
}

/// A folder being read. The files that end up unused are its attachments.
struct Folder<'a> {
    files: &'a Files,
    used: BTreeSet<String>,
    warnings: Vec<String>,
}

impl<'a> Folder<'a> {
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

    fn text(&mut self, path: &str) -> Result<Option<String>, Invalid> {
        Ok(self.exact_text(path, MAX_PART_BYTES)?.map(with_unix_lines))
    }

    /// The text of `SKILL.md`.
    fn document(&mut self, folder_name: &str) -> Result<String, Invalid> {
        let text = self.exact_text(SKILL_MD, MAX_DOCUMENT_BYTES)?.ok_or_else(|| {
            invalid!("{folder_name} has no {SKILL_MD}; name the folder that holds that file")
        })?;
        // The first line shows the file's line ending. Any other carriage return is part of the text.
        let first_ending = text.matches(['\r', '\n']).next();
        Ok(if first_ending == Some("\r") { with_unix_lines(text) } else { text })
    }

    /// Without a `skill.toml` the folder may be a third party's, whose file has this name by chance.
    fn list<T>(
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

fn check_size(folder_name: &str, files: &Files) -> Result<(), Invalid> {
    let remedy = "move out what the skill does not need";
    if files.len() > MAX_FILES {
        return Err(invalid!("{folder_name} has more than {MAX_FILES} files; {remedy}"));
    }
    if files.values().map(|file| file.bytes.len() as u64).sum::<u64>() > MAX_BYTES {
        return Err(invalid!("{folder_name} holds more than {} MiB; {remedy}", MAX_BYTES >> 20));
    }
    Ok(())
}

/// Refuses a path that would leave the folder on any system, Windows included.
pub fn check_path(path: &str) -> Result<(), Invalid> {
    let is_a_name = |part: &str| {
        let has_drive = matches!(part.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
        !has_drive && !part.trim_matches(['.', ' ']).is_empty() && !part.contains(['\\', '\0'])
    };
    if path.split('/').all(is_a_name) {
        return Ok(());
    }
    Err(invalid!("{path:?} is not a path inside the folder; use a relative one such as scripts/run.py"))
}
