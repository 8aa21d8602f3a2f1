//! Who may see a page, and what a session may do.

use hivewright_core::Digest;
use serde_json::json;

use super::user;
use crate::access::token;
use crate::harness::{Response, Server, TOKEN};
use crate::support::script::text;
use crate::support::wait::eventually;

/// The path of the link that the server printed.
pub(super) fn link(server: &Server<'_>) -> Option<String> {
    let log = server.user.read("log");
    Some(log[log.find("/sign-in/")?..].split_once('\n')?.0.to_owned())
}

fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers[name].to_str().unwrap()
}

fn sign_in(server: &Server<'_>, form: String) -> Response {
    server.send("POST", "/sign-in", &[("content-type", "application/x-www-form-urlencoded")], form)
}

struct Session<'a> {
    server: &'a Server<'a>,
    cookie: String,
}

impl<'a> Session<'a> {
    fn of(server: &'a Server<'a>, token: &str) -> Self {
        let answer = sign_in(server, format!("token={token}"));
        Self { server, cookie: header(&answer, "set-cookie").split_once(';').unwrap().0.to_owned() }
    }

    fn get(&self, path: &str) -> Response {
        self.server.send("GET", path, &[("cookie", &self.cookie)], "")
    }

    fn csrf(&self) -> String {
        self.get("/").text().split_once(r#"name="csrf-token" content=""#).unwrap().1[..64].to_owned()
    }

    fn post(&self, path: &str, csrf: &str) -> u16 {
        self.server.send("POST", path, &[("cookie", &self.cookie), ("x-csrf-token", csrf)], "").status
    }
}

#[test]
fn every_page_opens_with_a_token_or_a_session_and_shows_a_stranger_nothing() {
    let user = user();
    let task = user.build(0, &[]);
    let server = user.serve(&[]);
    let made = |path, body, status| text(&server.post(path, body).json(status)["id"]).to_owned();
    let candidate = made("/api/v1/skills/build/candidates", json!({ "instructions": "Build it well." }), 201);
    let operation = made("/api/v1/skills/build/eval", json!({}), 202);
    let pages = format!(
        "/ /start /tasks /tasks/{0} /tasks/{0}/files/report.html /rate /skills /skills/build /skills/build/cases \
         /skills/build/edit /candidates /candidates/{candidate} /operations/{operation} /meta /approvals /audit /settings \
         /workflows /incidents",
        text(&task["id"])
    );
    let viewer = Session::of(&server, &token(&server, "viewer"));
    for path in pages.split(' ') {
        for page in [server.ask(TOKEN, "GET", path, ""), viewer.get(path)] {
            assert_eq!(page.status, 200, "{path}: {}", page.text());
            assert!(header(&page, "content-security-policy").contains("default-src 'none'"), "{path}");
        }
        assert!(!viewer.get(path).text().contains(r#"data-api="/api/v1/skills"#), "{path}");
    }
    for path in pages.split(' ').chain(["/tasks/none", "/workflows/none", "/incidents/none", "/actions/none"])
    {
        for headers in [&[][..], &[("cookie", "hivewright_session=made-up")]] {
            let refusal = server.send("GET", path, headers, "");
            assert_eq!((refusal.status, refusal.text()), (303, ""), "{path}");
            assert!(header(&refusal, "location").starts_with("/sign-in?"));
        }
        assert_eq!(server.ask("wrong", "GET", path, "").status, 401, "{path}");
    }
    for (path, status) in [("/tasks/none", 404), ("/tasks?cursor=odd", 422), ("/skills/build?version=x", 400)]
    {
        let failure = viewer.get(path);
        assert_eq!((failure.status, failure.text().contains("cannot be shown")), (status, true), "{path}");
    }
    let preview = viewer.get(&format!("/tasks/{}/files/report.html", text(&task["id"])));
    assert!(header(&preview, "content-security-policy").starts_with("sandbox;"));
}

#[test]
fn a_change_needs_the_sessions_own_csrf_token_and_role() {
    let user = user();
    let server = user.serve(&[]);
    let [admin, other, viewer] =
        [TOKEN, TOKEN, &token(&server, "viewer")].map(|token| Session::of(&server, token));
    let pause = "/api/v1/loop/pause";
    assert_eq!(server.send("POST", pause, &[("cookie", &admin.cookie)], "").status, 403);
    assert_eq!(
        [admin.post(pause, &other.csrf()), viewer.post(pause, &viewer.csrf()), admin.post("/sign-out", "")],
        [403; 3]
    );
    assert_eq!(admin.get("/api/v1/loop").json(200)["paused"], false);
    assert_eq!(admin.post(pause, &admin.csrf()), 200);
}

#[test]
fn a_session_ends_at_sign_out_and_with_its_token() {
    let user = user();
    let server = user.serve(&[]);
    let secret = token(&server, "viewer");
    let leaves = Session::of(&server, &secret);
    let stays = Session::of(&server, &secret);
    assert_eq!(leaves.post("/sign-out", &leaves.csrf()), 204);
    assert_eq!([leaves.get("/").status, stays.get("/").status], [303, 200]);
    user.ok(&["token", "revoke", "viewer"]);
    assert_eq!([stays.get("/").status, stays.get("/api/v1/tasks").status], [303, 401]);
}

#[test]
fn the_printed_link_works_once_and_sign_in_leads_only_to_this_server() {
    let user = user();
    let server = user.serve(&[]);
    let link = eventually(|| link(&server));
    assert_eq!(server.send("GET", "/sign-in/guess", &[], "").status, 401);
    let first = server.send("GET", &link, &[], "");
    assert!(header(&first, "set-cookie").contains("HttpOnly; SameSite=Lax"));
    for refused in [server.send("GET", &link, &[], ""), sign_in(&server, "token=wrong".into())] {
        assert_eq!((refused.status, refused.headers.get("set-cookie")), (401, None));
    }
    for (next, reached) in
        [("/tasks?q=a", "/tasks?q=a"), ("//a.invalid", "/"), ("/%5Ca.invalid", "/"), ("/%09/a.invalid", "/")]
    {
        assert_eq!(header(&sign_in(&server, format!("token={TOKEN}&next={next}")), "location"), reached);
    }
}

#[test]
fn a_session_keeps_nothing_to_guess_the_chosen_token_by_and_ends_when_that_changes() {
    let user = user();
    let mut server = user.serve(&[]);
    let cookie = Session::of(&server, TOKEN).cookie;
    let left = Session::of(&server, TOKEN).cookie;
    let leaves = Session { server: &server, cookie: left };
    assert_eq!([leaves.post("/sign-out", &leaves.csrf()), leaves.get("/").status], [204, 303]);
    assert!(server.stop());
    let files = std::fs::read_dir(user.path("state")).unwrap().flatten();
    let stored: Vec<u8> = files.filter_map(|file| std::fs::read(file.path()).ok()).flatten().collect();
    let holds = |text: &str| String::from_utf8_lossy(&stored).contains(Digest::of(text).as_str());
    assert_eq!((holds("env."), holds(TOKEN)), (true, false));
    for (token, status) in [("weak", 303), (TOKEN, 200)] {
        let server = user.serve(&[("HIVEWRIGHT_TOKEN", token)]);
        assert_eq!(server.send("GET", "/", &[("cookie", &cookie)], "").status, status);
    }
}
