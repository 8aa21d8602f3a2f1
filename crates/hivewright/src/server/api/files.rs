//! Files on their way in and out.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use hivewright_core::skill::Attachment;
use hivewright_core::skill::folder::{self, File, Files};
use hivewright_core::text::clip;
use hivewright_core::toolkit::Snapshot;
use hivewright_core::{Digest, TaskId, invalid};
use hivewright_store::Store;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use zip::write::SimpleFileOptions;

use crate::server::app::{AppState, Routes};
use crate::server::body::{self, Kind};
use crate::server::problem::{Problem, WithStatus};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(upload))
        .routes(routes!(download_deliverable))
        .routes(routes!(download_deliverables))
}

#[derive(Serialize, ToSchema)]
struct Upload {
    /// What a task or a skill names it by. One that nothing uses is deleted after a day.
    digest: Digest,
    bytes: usize,
}

/// Upload a file of up to 32 MiB, as the body itself.
#[utoipa::path(post, path = "/api/v1/uploads", tag = "files", security(("token" = ["submitter"])),
    request_body(content = Option<String>, content_type = "application/octet-stream"),
    responses((status = 201, description = "It is stored", body = Upload)))]
async fn upload(State(app): AppState, request: Request) -> WithStatus<Upload> {
    let (bytes, _room) = body::receive_all(&app, request, Kind::FILE).await?;
    Ok((StatusCode::CREATED, Json(Upload { digest: app.store.put_file(&bytes).await?, bytes: bytes.len() })))
}

/// These uploads under these paths, if they are within a folder's limits.
pub(super) async fn uploaded(store: &Store, named: BTreeMap<String, Digest>) -> Result<Snapshot, Problem> {
    let too_much =
        || invalid!("there may be up to {} files and {} MiB", folder::MAX_FILES, folder::MAX_BYTES >> 20);
    let mut room = (named.len() <= folder::MAX_FILES).then_some(folder::MAX_BYTES).ok_or_else(too_much)?;
    for (path, digest) in &named {
        folder::check_path(path)?;
        let is_hash = digest.as_str().bytes().all(|byte| byte.is_ascii_hexdigit());
        let size = if is_hash { store.blob_size(digest).await? } else { None };
        let size = size.ok_or_else(|| {
            invalid!("{:?} names no upload; post its bytes to /api/v1/uploads first", clip(path, 200))
        })?;
        room = room.checked_sub(size).ok_or_else(too_much)?;
    }
    Ok(named.into_iter().map(|(path, digest)| (path, Attachment { digest, executable: false })).collect())
}

pub(super) async fn contents(store: &Store, snapshot: &Snapshot) -> Result<Files, Problem> {
    let mut files = Files::new();
    for (path, file) in snapshot {
        files.insert(
            path.clone(),
            File { bytes: store.blob(&file.digest).await?, executable: file.executable },
        );
    }
    Ok(files)
}

/// A browser saves it, and never runs it as a page of this origin.
fn download(name: &str, kind: &'static str, bytes: Vec<u8>) -> Response {
    let plain: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' }).collect();
    let exact = utf8_percent_encode(name, NON_ALPHANUMERIC);
    let disposition = format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}");
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_DISPOSITION, &disposition),
        (header::CONTENT_SECURITY_POLICY, "sandbox"),
    ];
    (headers, bytes).into_response()
}

pub(super) fn zipped(name: &str, files: Files) -> Result<Response, Problem> {
    let pack = || {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (path, file) in files {
            zip.start_file(
                path,
                SimpleFileOptions::default().unix_permissions(if file.executable { 0o755 } else { 0o644 }),
            )?;
            zip.write_all(&file.bytes)?;
        }
        zip.finish()
    };
    let packed = tokio::task::block_in_place(pack)
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(download(&format!("{name}.zip"), "application/zip", packed.into_inner()))
}

/// Download one of a task's files. A slash in its path is written `%2F`.
#[utoipa::path(get, path = "/api/v1/tasks/{id}/deliverables/{path}", tag = "files", security(("token" = ["viewer"])),
    responses((status = 200, description = "The file", content_type = "application/octet-stream")))]
async fn download_deliverable(
    State(app): AppState,
    Path((id, path)): Path<(TaskId, String)>,
) -> Result<Response, Problem> {
    let files = app.store.task(&id).await?.work.files;
    let unknown = || {
        Problem::new(
            StatusCode::NOT_FOUND,
            format!("{id} made no file {:?}; its `files` lists them", clip(&path, 200)),
        )
    };
    let bytes = app.store.blob(&files.get(&path).ok_or_else(unknown)?.digest).await?;
    Ok(download(path.rsplit('/').next().unwrap_or_default(), "application/octet-stream", bytes))
}

/// Download all of a task's files.
#[utoipa::path(get, path = "/api/v1/tasks/{id}/deliverables.zip", tag = "files", security(("token" = ["viewer"])),
    responses((status = 200, description = "A zip file", content_type = "application/zip")))]
async fn download_deliverables(State(app): AppState, Path(id): Path<TaskId>) -> Result<Response, Problem> {
    zipped(id.as_str(), contents(&app.store, &app.store.task(&id).await?.work.files).await?)
}
