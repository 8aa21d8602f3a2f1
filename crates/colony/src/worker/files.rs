//! Moving a task's files between the store, a workspace and the user's folder.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::string::FromUtf8Error;

use hivewright_core::skill::Attachment;
use hivewright_core::task::Task;
use hivewright_core::text::clip_middle;
use hivewright_core::toolkit::Snapshot;
use hivewright_core::trajectory::Changes;
use hivewright_store::Store;
use hivewright_tools::{ToolError, Workspace};

use super::job::Job;
use crate::toolbox::{SKILL_FOLDER, is_light};
use crate::{Error, Result};

pub(super) struct Packed {
    pub(super) workspace: Workspace,
    pub(super) files: Snapshot,
    /// The contents that are new since it was last packed.
    pub(super) fresh: Vec<Vec<u8>>,
}

impl Job<'_> {
    /// A fresh workspace with `files`, and the skill's own.
    pub(super) async fn unpack(&self, files: &Snapshot) -> Result<Workspace> {
        let failed =
            |error: &dyn std::fmt::Display| Error::Failed(format!("cannot set up a workspace: {error}"));
        let workspace = self.colony.toolbox.station().await?.workspace().map_err(|error| failed(&error))?;
        let own =
            self.skill.skill().attachments.iter().map(|(path, file)| (format!("{SKILL_FOLDER}{path}"), file));
        let all: Vec<_> = files.iter().map(|(path, file)| (path.clone(), file)).chain(own).collect();
        for (path, file) in all {
            workspace
                .restore(&path, file, &self.colony.store.blob(&file.digest).await?)
                .map_err(|error| failed(&error))?;
        }
        Ok(workspace)
    }

    /// Reads a workspace's files. Changes to the skill's own are not kept: only Queen can change a skill.
    pub(super) async fn pack(&self, workspace: Workspace) -> std::result::Result<Packed, ToolError> {
        let pack = move || {
            let mut fresh = Vec::new();
            let mut files = workspace.snapshot(&mut |_, bytes| fresh.push(bytes))?;
            files.retain(|path, _| !path.starts_with(SKILL_FOLDER));
            Ok(Packed { workspace, files, fresh })
        };
        if is_light(self.brief, self.skill.skill()) {
            return pack();
        }
        // A step beside this one may be next in line for the store, which every writer would then wait for.
        tokio::task::spawn_blocking(pack).await.map_err(|panic| ToolError(panic.to_string()))?
    }

    /// Adds the difference between the inputs and the result, as a patch. Files that are not text are left out of it.
    pub(super) async fn add_patch(&self, files: &mut Snapshot) -> Result<()> {
        let store = &self.colony.store;
        let mut patch = String::new();
        for (path, new) in Changes::between(&self.brief.inputs, files).0 {
            if let (Ok(old), Ok(new)) =
                (text(store, self.brief.inputs.get(&path)).await?, text(store, new.as_ref()).await?)
            {
                patch += &hivewright_core::text::patch(&path, old.as_deref(), new.as_deref());
            }
        }
        if !patch.is_empty() {
            files.insert(
                "changes.patch".to_owned(),
                Attachment { digest: store.put_file(patch.as_bytes()).await?, executable: false },
            );
        }
        Ok(())
    }

    /// Shows files to a model within about `room` characters: tables in outline, text while it fits, the rest by name.
    pub(crate) async fn show(&self, files: &Snapshot, mut room: usize) -> Result<String> {
        const MOST_NAMED: usize = 50;
        let mut shown = String::new();
        for (path, file) in files.iter().take(MOST_NAMED) {
            let bytes = self.colony.store.blob(&file.digest).await?;
            let text = || hivewright_tools::readable_text(path, &bytes);
            let content = hivewright_tools::describe_table(path, &bytes).or_else(text).filter(|_| room > 200);
            let content =
                content.map(|content| format!(":\n```\n{}\n```", clip_middle(content.trim_end(), room / 2)));
            room = room.saturating_sub(content.as_ref().map_or(0, String::len));
            shown += &format!("\n{path}{}", content.unwrap_or_else(|| format!(" ({} bytes)", bytes.len())));
        }
        if files.len() > MOST_NAMED {
            shown += &format!("\n… and {} more", files.len() - MOST_NAMED);
        }
        Ok(shown)
    }
}

/// A file's text, or an error if it is something else.
async fn text(
    store: &Store,
    file: Option<&Attachment>,
) -> Result<std::result::Result<Option<String>, FromUtf8Error>> {
    let Some(file) = file else { return Ok(Ok(None)) };
    Ok(String::from_utf8(store.blob(&file.digest).await?).map(Some))
}

/// Writes a task's files under `out`, and returns where they are. A different file that is already there stays, and
/// the task's goes beside it, unless `overwrite` is set. Doing this twice changes nothing.
pub async fn deliver(store: &Store, task: &Task, out: &Path, overwrite: bool) -> Result<Vec<String>> {
    let mut written = Vec::new();
    for (name, file) in &task.work.files {
        let bytes = store.blob(&file.digest).await?;
        let wanted = out.join(name);
        if let Some(link) =
            Path::new(name).ancestors().skip(1).find(|up| *up != Path::new("") && out.join(up).is_symlink())
        {
            return Err(Error::Failed(format!(
                "{} is a link, and files are not written through one",
                out.join(link).display()
            )));
        }
        let is_taken = |path: &Path| {
            path.symlink_metadata().is_ok() && fs::read(path).map_or(true, |there| there != bytes)
        };
        let path =
            if is_taken(&wanted) && !overwrite { beside(&wanted, task.id.as_str()) } else { wanted.clone() };
        if path != wanted {
            tracing::warn!(
                "{} exists, so the task's is {}; --overwrite replaces files",
                wanted.display(),
                path.display()
            );
        }
        if !path.exists() || is_taken(&path) {
            let failed = |error| Error::Failed(format!("cannot write {}: {error}", path.display()));
            write(&path, &bytes, file.executable, overwrite).map_err(failed)?;
        }
        written.push(path.to_string_lossy().into_owned());
    }
    Ok(written)
}

fn beside(path: &Path, tag: &str) -> PathBuf {
    path.with_extension(
        path.extension().map_or(tag.to_owned(), |end| format!("{tag}.{}", end.to_string_lossy())),
    )
}

/// A file appears whole or not at all.
fn write(path: &Path, bytes: &[u8], executable: bool, overwrite: bool) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(if executable { 0o777 } else { 0o666 }));
    let mut file = builder.tempfile_in(folder)?;
    file.write_all(bytes)?;
    if overwrite { file.persist(path) } else { file.persist_noclobber(path) }
        .map(drop)
        .map_err(|error| error.error)
}
