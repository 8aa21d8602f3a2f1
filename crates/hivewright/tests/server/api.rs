//! The REST API.

use std::io::Read;

use serde_json::{Value, json};

use crate::harness::{Response, Server, TOKEN};
use crate::support::script::{builder, in_turn, task, text, write};
use crate::support::user::{User, copies_examples};
use crate::support::wait::{Hold, eventually};

fn send_with(server: &Server<'_>, header: (&str, &str), method: &str, path: &str, body: Value) -> Response {
    server.send(method, path, &[("authorization", &format!("Bearer {TOKEN}")), header], body.to_string())
}

#[test]
fn a_task_goes_from_an_upload_to_files_that_can_be_followed_and_downloaded() {
    let user =
        builder("write_file", |request| in_turn(request, &[write("docs/résumé.html", "<script>1</script>")]));
    let server = user.serve(&[]);
    let upload = server.ask(TOKEN, "POST", "/api/v1/uploads", "notes").json(201);
    let order = |path: &str| json!({ "goal": "Make it.", "skill": "build", "plan": false, "inputs": { path: upload["digest"] } });
    assert!(
        server.post("/api/v1/tasks", order("../notes.txt")).json(422)["detail"]
            .to_string()
            .contains("inside the folder")
    );
    let task =
        format!("/api/v1/tasks/{}", text(&server.post("/api/v1/tasks", order("notes.txt")).json(202)["id"]));

    let followed =
        send_with(&server, ("accept", "text/event-stream"), "GET", &format!("{task}/events"), Value::Null);
    assert_eq!(
        serde_json::from_str::<Value>(followed.fields("data").last().unwrap()).unwrap()["status"],
        "succeeded"
    );
    let entries = |reply: &Response| reply.fields("event").iter().filter(|kind| **kind == "entry").count();
    let resumed = send_with(&server, ("last-event-id", "2"), "GET", &format!("{task}/events"), Value::Null);
    assert_eq!((entries(&followed), entries(&resumed), resumed.fields("id")[0]), (4, 2, "3"));
    assert!(user.requests()[0].to_string().contains("notes"));

    let file = server.ask(TOKEN, "GET", &format!("{task}/deliverables/docs%2Frésumé.html"), "");
    assert_eq!(
        (file.text(), &file.headers["content-type"]),
        ("<script>1</script>", &"application/octet-stream".parse().unwrap())
    );
    let zip = server.ask(TOKEN, "GET", &format!("{task}/deliverables.zip"), "").bytes;
    let mut content = String::new();
    zip::ZipArchive::new(std::io::Cursor::new(zip))
        .unwrap()
        .by_name("docs/résumé.html")
        .unwrap()
        .read_to_string(&mut content)
        .unwrap();
    assert_eq!(content, "<script>1</script>");
    assert_eq!(server.post(&format!("{task}/cancel"), json!({})).status, 409);
    assert_eq!(server.ask(TOKEN, "GET", "/api/v1/tasks/none", "").json(404)["title"], "Not Found");
    assert_eq!(user.ok(&["task", "list"])[0]["submitter"], "env");
    let metrics = server.ask(TOKEN, "GET", "/metrics", "");
    assert!(
        metrics.text().contains(r#"hivewright_http_requests_total{route="/api/v1/tasks",status="202"} 1"#),
        "{}",
        metrics.text()
    );
}

#[test]
fn a_request_with_the_same_key_is_carried_out_once_and_pages_miss_nothing() {
    let user = User::with_skill(copies_examples);
    let server = user.serve(&[]);
    let start = |key: &str, goal: &str| {
        send_with(
            &server,
            ("idempotency-key", key),
            "POST",
            "/api/v1/tasks",
            json!({ "goal": goal, "skill": "colour" }),
        )
    };
    assert_eq!(start("0", "").status, 422);
    let ids: Vec<Value> = (0..5).map(|n| start(&n.to_string(), "lime").json(202)["id"].clone()).collect();
    assert_eq!((&start("3", "lime").json(202)["id"], start("3", "cherry").status), (&ids[3], 409));
    let mut listed = Vec::new();
    let mut cursor = Some(String::new());
    while let Some(after) = cursor {
        let page = server.get(&format!("/api/v1/tasks?limit=2&skill=colour{after}"));
        listed.extend(page["items"].as_array().unwrap().iter().map(|task| task["id"].clone()));
        cursor = page["next"].as_str().map(|next| format!("&cursor={next}"));
    }
    listed.reverse();
    assert_eq!(listed, ids);
}

#[test]
fn a_grader_that_cannot_be_used_is_refused_and_not_dropped() {
    let user = User::new(copies_examples);
    let server = user.serve(&[]);
    let refusal = |body| server.post("/api/v1/skills", body).json(422)["detail"].to_string();
    let unreadable = refusal(json!({ "name": "fruit", "instructions": "Name it.", "grader": {} }));
    assert!(unreadable.contains("the grader cannot be read"), "{unreadable}");
    let beside_files = refusal(json!({ "files": { "SKILL.md": "Name it." }, "grader": { "kind": "exact" } }));
    assert!(beside_files.contains("belongs in their skill.toml"), "{beside_files}");
}

#[test]
fn a_skill_is_added_evolved_promoted_and_rolled_back_and_every_step_is_an_event() {
    let user = User::with_skill(copies_examples);
    let server = user.serve(&[]);
    server.post("/api/v1/skills", json!({ "name": "fruit", "instructions": "Name the colour." })).json(201);
    assert_eq!(
        server.ask(TOKEN, "POST", "/api/v1/skills/fruit/cases", user.read("cases.csv")).json(200)["imported"],
        120
    );
    let operation = format!(
        "/api/v1/operations/{}",
        text(&server.post("/api/v1/skills/fruit/evolve", json!({})).json(202)["id"])
    );
    let report =
        eventually(|| Some(server.get(&operation)["result"].clone()).filter(|result| !result.is_null()));
    assert_eq!(
        server.post(&format!("/api/v1/candidates/{}/promote", text(&report["id"])), json!({})).json(200)["state"],
        "promoted"
    );
    assert!(server.get("/api/v1/telemetry")["velocity"].as_f64().unwrap() > 0.5);
    assert!(text(&server.get("/api/v1/skills/fruit/diff")["diff"]).contains("nearest"));
    assert_eq!(
        server.post("/api/v1/skills/fruit/rollback", json!({ "reason": "no" })).json(200)["version"],
        1
    );
    assert_eq!(server.get("/api/v1/telemetry")["rollback_rate"], 1.0);

    let events = server.ask(TOKEN, "GET", "/api/v1/events?after=2", "");
    let exported = server.ask(TOKEN, "GET", "/api/v1/audit/export", "");
    assert_eq!(events.fields("data"), exported.text().lines().skip(2).collect::<Vec<_>>());
    assert!(events.fields("data").last().unwrap().contains("skill.rollback"));
    user.ok(&["audit", "export", "audit.jsonl"]);
    assert_eq!(user.read("audit.jsonl"), exported.text());
}

#[test]
fn a_stop_waits_for_the_task_under_way_and_a_crash_loses_none() {
    static UNTIL_STOPPING: Hold = Hold::new();
    static UNTIL_KILLED: Hold = Hold::new();
    let user = User::with_skill(|request| {
        let hold = if task(request) == "stop" { &UNTIL_STOPPING } else { &UNTIL_KILLED };
        hold.wait();
        Ok("red".into())
    });
    let start = |server: &Server<'_>, goal: &str| {
        let id =
            server.post("/api/v1/tasks", json!({ "goal": goal, "skill": "colour" })).json(202)["id"].take();
        server.task_when(&id, "running");
        id
    };
    let mut server = user.serve(&[]);
    let id = start(&server, "stop");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually(|| user.read("log").contains("Stopping").then_some(()));
            UNTIL_STOPPING.release();
        });
        assert!(server.stop());
    });
    assert_eq!(user.ok(&["task", "show", text(&id)])["status"], "succeeded");

    let id = start(&user.serve(&[]), "crash");
    UNTIL_KILLED.release();
    assert_eq!(user.serve(&[]).task_when(&id, "succeeded")["output"], "red");
}

#[test]
fn each_task_has_one_score_from_its_most_telling_source() {
    let user = User::with_skill(|request| {
        Ok(if request["response_format"].is_object() {
            r#"{"reason":"","verdict":"pass"}"#
        } else {
            "dark green"
        }
        .into())
    });
    user.write("hivewright.toml", "[loop]\njudge_sample = 1.0");
    let server = user.serve(&[]);
    let feedback = format!("/api/v1/tasks/{}/feedback", text(&server.chat("u", "lime").json(200)["id"]));
    eventually(|| (server.get("/api/v1/telemetry")["progress"] == 1.0).then_some(()));
    let after = |said: Value| {
        server.post(&feedback, said).json(200);
        let telemetry = server.get("/api/v1/telemetry");
        assert_eq!(telemetry["quality_trend"][0]["scored"], 1);
        (telemetry["progress"].as_f64().unwrap() * 100.0).round() as u8
    };
    let said = [
        json!({ "signal": "retried" }),
        json!({ "edited": "green" }),
        json!({ "score": 0.9 }),
        json!({ "score": 0.2 }),
        json!({ "signal": "adopted" }),
    ];
    assert_eq!(said.map(after), [0, 67, 90, 20, 20]);
    assert_eq!(server.get("/api/v1/telemetry")["judge"], json!({ "judged": 1, "compared": 1, "agreed": 0 }));
    assert_eq!(
        [json!({ "score": 999 }), json!({})].map(|said| server.post(&feedback, said).status),
        [400, 422]
    );
}

#[test]
fn an_import_takes_several_inputs_and_a_group_and_may_be_a_dry_run() {
    let user = User::new(copies_examples);
    user.ok(&["skill", "new", "sort", "--instructions", "Sort it."]);
    let server = user.serve(&[]);
    let import = |more: &str| {
        let path = format!("/api/v1/skills/sort/cases?input=subject&input=body&group=who{more}");
        server
            .ask(TOKEN, "POST", &path, "subject,body,who,expected\nLate,Still waiting,ann,delivery\n")
            .json(200)
    };
    let report = import("&dry_run=true");
    assert_eq!(report["preview"][0]["input"], "subject: Late\n\nbody: Still waiting");
    assert_eq!(report["preview"][0]["group"], "ann");
    assert_eq!(import("")["imported"], 1);
}

#[test]
fn an_evolution_runs_the_rounds_that_are_asked_for_within_its_calls() {
    let user = User::with_skill(copies_examples);
    user.write("hivewright.toml", "budget.evolution.calls = 300");
    let server = user.serve(&[]);
    let evolve = |body| server.post("/api/v1/skills/colour/evolve", body);
    assert_eq!(
        [json!({ "rounds": 0 }), json!({ "max_calls": 0 })].map(|body| evolve(body).status),
        [422, 422]
    );
    let id = evolve(json!({ "rounds": 2, "max_calls": 400 })).json(202)["id"].clone();
    let path = format!("/api/v1/operations/{}", text(&id));
    let ended =
        eventually(|| Some(server.get(&path)).filter(|it| !it["result"].is_null() || !it["error"].is_null()));
    assert_eq!(ended["result"]["rounds"].as_array().map(Vec::len), Some(2), "{ended}");
    assert!(user.requests().len() <= 400);
}
