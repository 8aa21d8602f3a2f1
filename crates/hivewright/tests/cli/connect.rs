//! `connect` and `[mcp]`, against the real `mcp-server-time`.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::programs::python;
use crate::support::script::*;
use crate::support::user::*;

fn tells_the_time(request: &Value) -> Reply {
    let arguments = json!({ "source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo" });
    let tool = text(&request["tools"][0]["function"]["name"]);
    results(request).first().map_or_else(|| call(tool, arguments), |result| Ok((*result).to_owned()))
}

#[test]
#[ignore = "needs the servers that scripts/test installs"]
fn a_skill_calls_a_server_that_the_settings_name() {
    let user = builder("time", tells_the_time);
    user.write(
        "hivewright.toml",
        format!("[mcp.time]\ncommand = '{}'\nargs = ['-m', 'mcp_server_time']\ntrusted = true", python()),
    );
    assert!(text(&user.build(0, &["--no-plan"])["output"]).contains("21:00"));
}

#[test]
#[ignore = "needs the servers that scripts/test installs"]
fn a_server_from_the_catalogue_shows_its_tools_and_is_used_in_a_task() {
    let user = User::new(tells_the_time);
    let mut add = user.command(&["connect", "add", "time", "--json"]);
    let added = json_of(0, &add.env("PATH", Path::new(&python()).parent().unwrap()).output().unwrap());
    assert!(each(&added["tools"], "name").contains(&"time__convert_time"));
    assert_eq!(each(&added["tools"], "risk"), ["only_reads"; 2]);
    let waiting = user.ok(&["run", "When is noon in Tokyo?", "--skill", "time"]);
    assert!(text(&user.ok(&["approve", text(&waiting["approvals"][0]["id"])])["output"]).contains("21:00"));
    assert_eq!(user.ok(&["connect", "list"])[0]["connected"], true);
    user.ok(&["connect", "remove", "time"]);
    user.refused(&["connect", "show", "time"], "not connected");
}

#[test]
#[ignore = "needs the servers that scripts/test installs"]
fn an_imported_server_gets_its_secrets_which_are_copied_nowhere() {
    let user = User::new(tells_the_time);
    let starts = format!("test ${{#API_KEY}}${{#2}} = 1112 && exec {} -m mcp_server_time", python());
    let servers = json!({
        "My Clock": { "command": "sh", "args": ["-c", starts, "sh", "--token", "hunter-three"], "env": { "API_KEY": "hunter-two2" } },
        "remote": { "url": "http://127.0.0.1:9/mcp?key=hunter-four", "headers": { "X-Team": "hunter-five", "X-Key": "${env:NOT_SET}" } },
        "store": {
            "command": "false",
            "args": ["postgres://me:hunter-six@${NOT_SET}/db", "--password", "p=hunter", "https://a.example/1hunter8-e89b-12d3-a456/mcp"],
            "env": { "DB_PASSWORD": 777777777777_u64 },
        },
        "old": { "type": "sse", "url": "http://127.0.0.1:9/sse" },
        "off": { "command": "false", "disabled": true },
    });
    user.write("mcp.json", format!("// Mine.\n{{ \"mcpServers\": {servers}, }}"));
    let imported = user.ok(&["connect", "import", "mcp.json", "--trusted"]);
    assert_eq!(each(&imported, "name"), ["my-clock", "old", "remote", "store"]);
    assert!(
        text(&imported[1]["problem"]).contains("SSE") && text(&imported[2]["problem"]).contains("NOT_SET")
    );
    assert!(text(&user.ok(&["run", "When?", "--skill", "my-clock"])["output"]).contains("21:00"));
    for file in
        walkdir::WalkDir::new(user.path("state")).into_iter().flatten().filter(|it| it.path().is_file())
    {
        let content = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned();
        assert!(!content.contains("hunter") && !content.contains("777777777777"), "{file:?}");
    }
    std::fs::remove_file(user.path("mcp.json")).unwrap();
    assert!(
        text(&user.exits(1, &["connect", "show", "my-clock"])["error"])
            .contains("export it as MY_CLOCK_API_KEY")
    );
}

#[test]
fn a_wrong_name_or_file_is_refused_with_the_remedy() {
    let user = User::new(tells_the_time);
    user.refused(&["connect", "add", "tim"], "time");
    user.refused(&["connect", "add", "git"], "--folder");
    user.write("other.json", "{}");
    user.refused(&["connect", "import", "other.json"], "mcpServers");
    user.write("hivewright.toml", "mcp.time.command = 'mine'");
    user.refused(&["connect", "add", "time"], "change it there");
}

#[test]
fn a_server_that_is_too_large_to_read_back_is_not_kept() {
    let user = User::new(tells_the_time);
    let server = json!({ "command": "false", "args": vec!["a word"; 30_000] });
    user.write("mcp.json", json!({ "mcpServers": { "long": server } }).to_string());
    user.refused(&["connect", "import", "mcp.json"], "would be over the limit of 256 KiB");
    user.refused(&["connect", "show", "long"], "not connected");
}
