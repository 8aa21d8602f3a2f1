//! `fetch_url` and `web_search` against servers on this machine.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::Path;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::get;
use axum::{Json, Router};
use hivewright_core::toolkit::Effect;
use hivewright_tools::{Tool, Workspace, fetch_tool, search_tool};
use serde_json::{Value, json};

/// Starts a server and returns its `host:port`.
async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap().to_string();
    tokio::spawn(async { axum::serve(listener, router).await });
    host
}

async fn answering(response: impl IntoResponse + Clone + Send + Sync + 'static) -> String {
    serve(Router::new().fallback(move || std::future::ready(response.clone()))).await
}

async fn call(tool: Arc<dyn Tool>, arguments: Value) -> Result<String, String> {
    assert_eq!((tool.effect(), tool.is_risky()), (Effect::OutsideRead, false));
    tool.call(&Workspace::create_in(&std::env::temp_dir()).unwrap(), arguments).await.map_err(|error| error.0)
}

async fn fetch(allowed: &str, arguments: Value) -> Result<String, String> {
    call(fetch_tool(vec![allowed.to_owned()]).unwrap(), arguments).await
}

async fn read(host: &str, offset: usize) -> Result<String, String> {
    fetch(host, json!({"url": format!("http://{host}"), "offset": offset})).await
}

async fn search(endpoint: &str) -> Result<String, String> {
    call(search_tool(&format!("http://{endpoint}")).unwrap(), json!({"query": "bees & wax"})).await
}

#[tokio::test]
async fn html_becomes_text_under_its_source() {
    let page =
        "<style>p {}</style><script>run()</script><h1>Bees</h1><p>Wax &amp; <a href='/h'>honey</a></p>";
    let host = answering(Html(page)).await;
    let expected = format!("Source: http://{host}/\n\n# Bees\n\nWax & [honey][1]\n\n[1]: /h");
    assert_eq!(read(&host, 0).await.unwrap(), expected);
}

#[tokio::test]
async fn a_host_that_is_not_allowed_gets_no_request_by_any_route() {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&requests);
    let count = move || std::future::ready(counter.fetch_add(1, Ordering::SeqCst).to_string());
    let other = serve(Router::new().fallback(count)).await;
    let allowed = answering(Redirect::to(&format!("http://{other}"))).await;
    for target in [other.clone(), format!("{allowed}@{other}"), allowed.clone()] {
        let error = fetch(&allowed, json!({"url": format!("http://{target}")})).await.unwrap_err();
        assert!(error.contains(&format!("{other} is not an allowed host")), "{error}");
        assert!(error.contains("`allowed_hosts` under `[web]` in hivewright.toml"), "{error}");
    }
    assert_eq!(requests.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn localhost_is_reached_when_it_is_listed() {
    let host = answering("here").await.replace("127.0.0.1", "localhost");
    assert!(read(&host, 0).await.unwrap().ends_with("here"));
}

#[tokio::test]
async fn five_redirects_are_followed_and_a_sixth_is_not() {
    let count_down = |Path(left): Path<u8>| async move {
        match left {
            0 => "arrived".into_response(),
            _ => Redirect::temporary(&(left - 1).to_string()).into_response(),
        }
    };
    let host = serve(Router::new().route("/{left}", get(count_down))).await;
    let from = |left: u8| fetch(&host, json!({"url": format!("http://{host}/{left}")}));
    assert_eq!(from(5).await.unwrap(), format!("Source: http://{host}/0\n\narrived"));
    assert!(from(6).await.unwrap_err().contains("more than 5 times"));
}

#[tokio::test]
async fn a_long_page_is_read_in_parts_that_respect_characters() {
    let host = answering("蜂".repeat(6000)).await;
    let first = read(&host, 0).await.unwrap();
    assert!(first.ends_with("Use offset 15999 to read on.]"));
    let second = read(&host, 15999).await.unwrap();
    assert_eq!(first.matches('蜂').count() + second.matches('蜂').count(), 6000);
    assert!(second.ends_with('蜂'));
    assert!(read(&host, usize::MAX).await.unwrap_err().contains("below 18000"));
}

#[tokio::test]
async fn a_download_stops_at_the_byte_limit_and_says_so() {
    let host = answering("a".repeat(3 << 20)).await;
    let last = read(&host, (2 << 20) - 2).await.unwrap();
    assert!(last.ends_with("\n\naa\n[Only the first 2 MiB of the page were downloaded.]"), "{last}");
}

#[tokio::test]
async fn text_is_told_from_binary_content() {
    for (content_type, body, expected) in [
        ("application/ld+json", &b"{}"[..], Ok("{}")),
        ("Text/Plain; charset=iso-8859-1", b"caf\xe9", Ok("café")),
        ("text/html", b"<meta charset=\"gb2312\"><p>\xc3\xdb\xb7\xe4", Ok("蜜蜂")),
        ("text/html; charset=utf-8", "<meta charset=euc-kr><p>꿀벌".as_bytes(), Ok("꿀벌")),
        ("text/plain", b"\xff\xfeo\0k\0", Ok("ok")),
        ("text/html", b"<script>run()</script>", Ok("no text")),
        ("application/pdf", b"%PDF", Err("application/pdf, which is not text")),
        ("text/plain", b"PK\0\0", Err("binary data")),
    ] {
        match (read(&answering(([(CONTENT_TYPE, content_type)], body)).await, 0).await, expected) {
            (Ok(text), Ok(part)) | (Err(text), Err(part)) => assert!(text.contains(part), "{text}"),
            (outcome, _) => panic!("{content_type}: {outcome:?}"),
        }
    }
}

#[tokio::test]
async fn a_failed_fetch_names_its_cause() {
    let host = answering(StatusCode::NOT_FOUND).await;
    assert!(read(&host, 0).await.unwrap_err().contains("404 Not Found"));
    assert!(fetch(&host, json!({"url": "bees"})).await.unwrap_err().contains("not a URL"));
    assert!(fetch(&host, json!({"url": "data:,bees"})).await.unwrap_err().contains("http or https"));
}

#[test]
fn settings_that_are_not_hosts_or_urls_are_refused() {
    for entry in ["", "*", "*.", ".a.test", "https://a.test", "a.test/b", "a.test:x", "a:1:2", "u@a", "::1"] {
        assert!(fetch_tool(vec![entry.to_owned()]).err().unwrap().0.contains("not a host"), "{entry}");
    }
    assert!(search_tool("localhost:8888").is_err());
}

#[tokio::test]
async fn a_search_lists_the_first_eight_results_that_have_a_url() {
    let results = |uri: Uri| async move {
        assert_eq!(uri.query(), Some("q=bees+%26+wax&format=json"));
        let hit =
            |n| json!({"title": format!("T{n}"), "url": format!("https://a.test/{n}"), "content": "a\n b"});
        let hits: Vec<_> = [json!({"url": null})].into_iter().chain((1..20).map(hit)).collect();
        Json(json!({"results": hits}))
    };
    let host = serve(Router::new().route("/searx/search", get(results))).await;
    for path in ["searx", "searx/", "searx/search"] {
        let list = search(&format!("{host}/{path}")).await.unwrap();
        assert!(list.starts_with("1. T1\nhttps://a.test/1\na b\n\n2. T2"), "{list}");
        assert!(list.ends_with("8. T8\nhttps://a.test/8\na b"), "{list}");
    }
}

#[tokio::test]
async fn a_search_that_fails_is_not_one_without_results() {
    assert_eq!(search(&answering(Json(json!({"results": []}))).await).await.unwrap(), "No results.");
    let down = json!({"results": [], "unresponsive_engines": [["one", "timeout"]]});
    for (host, cause) in [
        (answering(StatusCode::FORBIDDEN).await, "JSON format is off"),
        (answering(Html("<p>Welcome</p>")).await, "not SearXNG's JSON"),
        (answering(Json(down)).await, "1 of the engines failed"),
    ] {
        assert!(search(&host).await.unwrap_err().contains(cause), "{cause}");
    }
}

#[tokio::test]
async fn a_page_past_the_byte_limit_is_still_decoded_by_its_charset() {
    let mut long = b"\xc3\xdb\xb7\xe4".to_vec();
    long.resize(3 << 20, b'a');
    let host = answering(([(CONTENT_TYPE, "text/plain; charset=GBK")], long)).await;
    assert!(read(&host, 0).await.unwrap().contains("\n\n蜜蜂aaa"));
}

#[tokio::test]
async fn a_page_is_read_up_to_the_limit_of_nesting_and_refused_past_it() {
    // A table takes four levels, since the parser adds its body.
    for (tags, within) in [("<div>", 250), ("<table><tr><td>", 62)] {
        let page = async |count: usize| read(&answering(Html(tags.repeat(count) + "core")).await, 0).await;
        assert!(page(within).await.unwrap().contains("core"), "{tags}");
        assert!(page(2000).await.unwrap_err().contains("nested more than 256 deep"), "{tags}");
    }
}

#[tokio::test]
async fn an_infobox_is_a_result_and_a_query_cannot_ask_for_a_redirect() {
    let results = |uri: Uri| async move {
        assert_eq!(uri.query(), Some("q=js+%22%21%21%22+operator&format=json"));
        let article =
            json!({"infobox": "Bee", "id": "https://a.test/bee", "content": "An insect.", "url": null});
        Json(json!({"results": [], "infoboxes": [article]}))
    };
    let tool = search_tool(&format!("http://{}", serve(Router::new().fallback(results)).await)).unwrap();
    let list = call(tool, json!({"query": "js !! operator"})).await.unwrap();
    assert_eq!(list, "1. Bee\nhttps://a.test/bee\nAn insect.");
}
