//! Downloads from a hub on the loopback interface, which redirects to a second server as the real one does.

use std::collections::VecDeque;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use futures::{StreamExt, stream};
use indicatif::{MultiProgress, ProgressDrawTarget};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::{Repository, Settings};

const CONTENT: &str = "0123456789";
const COMMIT: &str = "12fd25f77366fa6b3b4b768ec3050bf629380bac";

/// How the storage server answers one request.
#[derive(Clone, Copy)]
enum Answer {
    Sound,
    Busy,
    /// Sends this many bytes and falls silent.
    Stall(usize),
    IgnoreRange,
    Other(&'static str),
}

#[derive(Default)]
struct Storage {
    script: VecDeque<Answer>,
    offsets: Vec<usize>,
    saw_token: bool,
}

struct Hub {
    endpoint: String,
    storage: Arc<Mutex<Storage>>,
    home: TempDir,
}

async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    address
}

async fn stored(State(storage): State<Arc<Mutex<Storage>>>, headers: HeaderMap) -> Response {
    let range = headers.get("range").map(|range| range.to_str().unwrap());
    let offset = range.map_or(0, |range| range["bytes=".len()..range.len() - 1].parse().unwrap());
    let status = if range.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    let mut storage = storage.lock().unwrap();
    storage.saw_token |= headers.contains_key("authorization");
    storage.offsets.push(offset);
    match storage.script.pop_front().unwrap_or(Answer::Sound) {
        Answer::Sound => (status, &CONTENT[offset..]).into_response(),
        Answer::Busy => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Answer::Stall(bytes) => {
            let start = stream::iter([Ok::<_, std::io::Error>(&CONTENT[offset..offset + bytes])]);
            (status, Body::from_stream(start.chain(stream::pending()))).into_response()
        }
        Answer::IgnoreRange => CONTENT.into_response(),
        Answer::Other(content) => content.into_response(),
    }
}

fn sha256() -> String {
    hex::encode(Sha256::digest(CONTENT))
}

impl Hub {
    async fn start(script: &[Answer]) -> Self {
        let storage = Arc::new(Mutex::new(Storage { script: script.to_vec().into(), ..Storage::default() }));
        let routes =
            Router::new().route("/signed", get(Redirect::temporary("/blob"))).route("/blob", get(stored));
        let signed = format!("{}/signed", serve(routes.with_state(storage.clone())).await);
        let large = move |headers: HeaderMap| async move {
            if headers.get("authorization").is_none_or(|value| value != "Bearer secret") {
                return StatusCode::UNAUTHORIZED.into_response();
            }
            let description = [
                ("x-repo-commit", COMMIT.to_owned()),
                ("x-linked-etag", format!("\"{}\"", sha256())),
                ("x-linked-size", CONTENT.len().to_string()),
            ];
            (description, Redirect::temporary(&signed)).into_response()
        };
        let small = |etag| get(([("x-repo-commit", COMMIT), ("etag", etag)], "{}"));
        let routes = Router::new()
            .route("/bee/tiny/resolve/main/weights", get(Redirect::temporary("/renamed")))
            .route("/renamed", get(large))
            .route("/bee/tiny/resolve/main/sub/config.json", small("W/\"abc\""))
            .route("/bee/tiny/resolve/main/escape", small("\"../../escaped\""))
            .route("/bee/tiny/resolve/main/circle", get(Redirect::temporary("circle")));
        Self { endpoint: serve(routes).await, storage, home: tempfile::tempdir().unwrap() }
    }

    fn repository(&self, variables: &[(&str, &str)]) -> Repository {
        let defaults = [
            ("HF_ENDPOINT", self.endpoint.as_str()),
            ("HF_HOME", self.home.path().to_str().unwrap()),
            ("HF_TOKEN", "secret"),
        ];
        let settings = Settings::read(&|wanted| {
            variables
                .iter()
                .chain(&defaults)
                .find(|(name, _)| *name == wanted)
                .map(|(_, value)| value.to_string())
        });
        let settings = Settings { backoff: Duration::ZERO, ..settings.unwrap() };
        Repository::new(
            "bee/tiny".into(),
            settings,
            MultiProgress::with_draw_target(ProgressDrawTarget::hidden()),
        )
    }

    async fn download(&self, file: &str, variables: &[(&str, &str)]) -> Result<String, String> {
        let path = self.repository(variables).download(file).await.map_err(|error| format!("{error:#}"))?;
        Ok(fs::read_to_string(path.unwrap()).unwrap())
    }

    fn cached(&self, path: &str) -> std::path::PathBuf {
        self.home.path().join("hub/models--bee--tiny").join(path)
    }

    fn offsets(&self) -> Vec<usize> {
        self.storage.lock().unwrap().offsets.clone()
    }
}

#[tokio::test]
async fn downloads_are_laid_out_as_other_clients_expect() {
    let hub = Hub::start(&[]).await;
    assert_eq!(hub.download("weights", &[]).await.unwrap(), CONTENT);
    assert_eq!(hub.download("sub/config.json", &[]).await.unwrap(), "{}");
    let target = |file| fs::read_link(hub.cached(&format!("snapshots/{COMMIT}/{file}"))).unwrap();
    assert_eq!(target("weights"), Path::new("../../blobs").join(sha256()));
    assert_eq!(target("sub/config.json"), Path::new("../../../blobs/abc"));
    assert_eq!(fs::read_to_string(hub.cached("refs/main")).unwrap(), COMMIT);
    assert_eq!(fs::read_dir(hub.cached("blobs")).unwrap().count(), 2);
}

#[tokio::test]
async fn offline_another_clients_files_are_found_and_nothing_is_downloaded() {
    let hub = Hub::start(&[]).await;
    for (path, content) in [("refs/main", "c0ffee\n"), ("snapshots/c0ffee/config.json", "{}")] {
        fs::create_dir_all(hub.cached(path).parent().unwrap()).unwrap();
        fs::write(hub.cached(path), content).unwrap();
    }
    let offline = [("HF_HUB_OFFLINE", "1")];
    assert_eq!(
        hub.repository(&offline).stored("config.json"),
        Some(hub.cached("snapshots/c0ffee/config.json"))
    );
    assert!(hub.download("weights", &offline).await.unwrap_err().contains("HF_HUB_OFFLINE"));
    assert!(hub.offsets().is_empty());
}

#[tokio::test]
async fn the_token_follows_redirects_only_within_the_endpoint() {
    let hub = Hub::start(&[]).await;
    assert!(hub.download("weights", &[("HF_TOKEN", "")]).await.unwrap_err().contains("needs an HF_TOKEN"));
    assert_eq!(hub.download("weights", &[]).await.unwrap(), CONTENT);
    assert!(!hub.storage.lock().unwrap().saw_token);
}

#[tokio::test]
async fn a_missing_file_is_not_an_error() {
    let hub = Hub::start(&[]).await;
    assert_eq!(hub.repository(&[]).download("absent").await.unwrap(), None);
}

#[tokio::test]
async fn a_stalled_download_resumes_where_it_stopped_or_starts_over() {
    for last in [Answer::Sound, Answer::IgnoreRange] {
        let hub = Hub::start(&[Answer::Stall(4), Answer::Busy, last]).await;
        assert_eq!(hub.download("weights", &[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]).await.unwrap(), CONTENT);
        assert_eq!(hub.offsets(), [0, 4, 4]);
    }
}

#[tokio::test]
async fn only_failures_with_no_progress_between_them_end_a_download() {
    let hub =
        Hub::start(&[[Answer::Busy; 4].as_slice(), &[Answer::Stall(1)], &[Answer::Busy; 4]].concat()).await;
    assert_eq!(hub.download("weights", &[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]).await.unwrap(), CONTENT);

    let hub = Hub::start(&[[Answer::Busy; 5].as_slice(), &[Answer::Stall(0)]].concat()).await;
    let error = hub.download("weights", &[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]).await.unwrap_err();
    assert!(error.contains("stalled"), "{error}");
}

#[tokio::test]
async fn wrong_content_leaves_nothing_in_the_cache() {
    for (content, reason) in [("01234", "5 bytes arrived in place of 10"), ("9876543210", "checksum")] {
        let hub = Hub::start(&[Answer::Other(content)]).await;
        let error = hub.download("weights", &[]).await.unwrap_err();
        assert!(error.contains(reason), "{error}");
        assert_eq!(hub.repository(&[]).stored("weights"), None);
        assert_eq!(fs::read_dir(hub.cached("blobs")).unwrap().count(), 0);
    }
}

#[tokio::test]
async fn concurrent_downloads_fetch_the_file_once() {
    let hub = Hub::start(&[]).await;
    let contents = futures::future::try_join_all((0..4).map(|_| hub.download("weights", &[]))).await;
    assert_eq!(contents.unwrap(), [CONTENT; 4]);
    assert_eq!(hub.offsets(), [0]);
}

#[tokio::test]
async fn a_deleted_blob_is_downloaded_again_over_what_a_crash_left() {
    let hub = Hub::start(&[]).await;
    hub.download("weights", &[]).await.unwrap();
    fs::remove_file(hub.cached(&format!("blobs/{}", sha256()))).unwrap();
    fs::write(hub.cached(&format!("blobs/{}.incomplete", sha256())), "longer than the content").unwrap();
    assert_eq!(hub.repository(&[]).stored("weights"), None);
    assert_eq!(hub.download("weights", &[]).await.unwrap(), CONTENT);
}

#[tokio::test]
async fn a_misbehaving_hub_is_refused() {
    let hub = Hub::start(&[]).await;
    for (file, reason) in [("escape", "no usable ETag"), ("circle", "redirected more than")] {
        let error = hub.download(file, &[]).await.unwrap_err();
        assert!(error.contains(reason), "{error}");
    }
}
