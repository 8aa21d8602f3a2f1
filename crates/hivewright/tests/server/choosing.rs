//! A task that names no skill.

use std::io::Write;
use std::net::TcpStream;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::TOKEN;
use crate::support::script::{Reply, system, task, text};
use crate::support::user::User;
use crate::support::wait::eventually;

/// Scout's reply waits for the file that the goal names.
fn chooses_once_released(request: &Value) -> Reply {
    if !system(request).starts_with("Pick the skill") {
        return Ok("Done.".into());
    }
    eventually(|| Path::new(task(request).split('"').nth(1).unwrap()).exists().then_some(()));
    Ok(r#"{"skill": "tables", "why": "It counts."}"#.into())
}

#[test]
fn a_task_is_stored_before_scout_is_paid_and_goes_on_if_the_client_or_the_server_leaves() {
    for kills_server in [false, true] {
        let user = User::new(chooses_once_released);
        let mut server = user.serve(&[]);
        let body = json!({ "goal": user.path("go") }).to_string();
        let mut client = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        let headers =
            format!("host: localhost\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {}", body.len());
        write!(client, "POST /api/v1/tasks HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
        eventually(|| user.requests().pop());
        drop(client);
        let stored = server.get("/api/v1/tasks")["items"][0].clone();
        assert_eq!(stored["awaits_skill"], true);
        if kills_server {
            drop(server);
            server = user.serve(&[]);
        }
        user.write("go", "");
        let ended = server.task_when(&stored["id"], "succeeded");
        assert_eq!((text(&ended["skill"]), text(&ended["reason"])), ("tables", "It counts."));
        assert_eq!(server.get("/api/v1/tasks?skill=tables")["items"][0]["id"], stored["id"]);
    }
}
