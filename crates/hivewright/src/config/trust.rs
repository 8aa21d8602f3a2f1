//! Whether to obey a settings file that was merely found in the current folder, which may be someone else's.
//!
//! A person's answer is kept in the state folder. With nobody to ask, the file is obeyed and its powers are announced,
//! since scripts and services rely on it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hivewright_core::{Digest, Invalid, invalid, parse_toml};
use serde::{Deserialize, Serialize};

use super::file::{FILE_NAME, File};
use super::powers::{self, Power, Reach};
use crate::files;

#[derive(Clone, Copy)]
pub(crate) enum Answer {
    Trust,
    Ignore,
}

/// Puts a file's powers to a person. It gives `None` if nobody is there.
pub(crate) type Ask = fn(&Path, &[Power]) -> Result<Option<Answer>, Invalid>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Remembered {
    /// For a person who looks through these files.
    path: String,
    /// Whatever the file comes to say, or an edit would get it obeyed in the next script.
    is_ignored: bool,
    trusted: BTreeSet<Digest>,
}

/// The settings file of the current folder.
pub(crate) struct LocalFile {
    pub(crate) path: PathBuf,
    /// Where the answer is kept.
    record: PathBuf,
}

impl LocalFile {
    /// The state folder's own file is the user's, and so is none.
    pub(crate) fn find(home: &Path) -> Option<Self> {
        // A link to a trusted file is not followed: its commands would run on this folder's scripts.
        let folder = Path::new(".").canonicalize().ok()?;
        let path = folder.join(FILE_NAME);
        let name = Digest::of(path.as_os_str().as_encoded_bytes());
        let record = home.join("trust").join(format!("{name}.toml"));
        let is_home = home.canonicalize().is_ok_and(|home| home == folder);
        (path.exists() && !is_home).then_some(Self { path, record })
    }

    /// Both come from one reading, so that what is obeyed is what was shown.
    fn read(&self) -> Result<(File, Vec<Power>), Invalid> {
        let text = files::read_text(Path::new(FILE_NAME))?;
        let settings: toml::Table = parse_toml(FILE_NAME, &text)?;
        let powers = powers::of(&settings);
        // Only the text can say on which line a mistake is.
        Ok((settings.try_into().or_else(|_| parse_toml(FILE_NAME, &text))?, powers))
    }

    fn remembered(&self) -> Result<Remembered, Invalid> {
        if self.record.exists() { files::read_toml(&self.record) } else { Ok(Remembered::default()) }
    }

    fn remember(&self, answer: Answer, powers: &[Power]) -> Result<(), Invalid> {
        let is_ignored = matches!(answer, Answer::Ignore);
        let trusted = powers.iter().filter(|_| !is_ignored).map(|power| power.digest.clone()).collect();
        files::replace_toml(
            &self.record,
            &Remembered { path: self.path.display().to_string(), is_ignored, trusted },
        )
    }

    /// Returns the powers that are now trusted.
    pub(crate) fn trust(&self) -> Result<Vec<Power>, Invalid> {
        let (_, powers) = self.read()?;
        self.remember(Answer::Trust, &powers).map(|()| powers)
    }

    pub(crate) fn ignore(&self) -> Result<(), Invalid> {
        self.remember(Answer::Ignore, &[])
    }

    pub(crate) fn forget(&self) -> Result<(), Invalid> {
        files::remove_files(std::slice::from_ref(&self.record))
    }

    /// Its settings, unless a person has said to ignore them. Only the powers within `reach` need trust.
    pub(super) fn settings(&self, ask: Ask, reach: Reach) -> Result<Option<File>, Invalid> {
        let path = self.path.display();
        let remembered =
            self.remembered().map_err(|error| invalid!("{error}; `hivewright trust` writes it anew"))?;
        if remembered.is_ignored {
            tracing::warn!("{path} is ignored, as you chose; `hivewright trust` has it obeyed");
            return Ok(None);
        }
        let (file, powers) = self.read()?;
        let mut in_use = powers.iter().filter(|power| power.reach <= reach);
        if in_use.all(|power| remembered.trusted.contains(&power.digest)) {
            return Ok(Some(file));
        }
        let Some(answer) = ask(&self.path, &powers)? else {
            tracing::warn!(
                "{path} was found in this folder, and is obeyed though nobody has trusted it as it is:{}\n\
                 `hivewright trust` or --config {FILE_NAME} ends this notice, and --no-local-config ignores the file.",
                String::from_iter(powers.iter().map(|power| format!("\n  {}", power.summary)))
            );
            return Ok(Some(file));
        };
        if let Err(error) = self.remember(answer, &powers) {
            tracing::warn!("your answer holds for this command only: {error}");
        }
        Ok(matches!(answer, Answer::Trust).then_some(file))
    }
}
