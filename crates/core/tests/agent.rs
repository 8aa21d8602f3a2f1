#![allow(clippy::unwrap_used)]

use hivewright_core::agent::{Agent, Caps, Direct, Ending, Next, ToolCalls};
use hivewright_core::chat::{Message, Reply, Request, Speaker, ToolCall, ToolSpec};
use hivewright_core::edit::Folder;
use hivewright_core::skill::Write;
use hivewright_core::text::estimate_tokens;
use serde_json::json;

fn agent(style: ToolCalls) -> Agent {
    let messages = vec![Message::new(Speaker::System, "Work."), Message::new(Speaker::User, "The goal.")];
    let shell = ToolSpec {
        name: "shell".into(),
        description: "Runs it.".into(),
        parameters: json!({ "type": "object" }),
    };
    Agent::new(
        Request { messages, ..Request::default() },
        vec![shell],
        style,
        Caps { turns: 50, context_tokens: 2000 },
    )
}

fn calls(name: &str, arguments: &str) -> Reply {
    Reply {
        tool_calls: vec![ToolCall { id: "1".into(), name: name.into(), arguments: arguments.into() }],
        ..Reply::default()
    }
}

fn says(text: &str) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

fn after(replies: &[Reply]) -> Agent {
    let mut agent = agent(ToolCalls::Native);
    replies.iter().for_each(|reply| agent.model_response(reply));
    agent
}

#[track_caller]
fn asked(agent: &Agent) -> Request {
    let Next::CallModel(request) = agent.next() else { panic!("{:?}", agent.next()) };
    std::sync::Arc::unwrap_or_clone(request)
}

#[track_caller]
fn stopped(agent: &Agent) -> String {
    let Next::End(Ending::Stopped(reason)) = agent.next() else { panic!("{:?}", agent.next()) };
    reason
}

fn told(agent: &Agent) -> String {
    asked(agent).messages.pop().unwrap().content
}

#[test]
fn a_reply_with_no_call_ends_the_step() {
    assert_eq!(after(&[says("Done.")]).next(), Next::End(Ending::Done("Done.".into())));
}

#[test]
fn cut_off_arguments_are_not_run_and_the_model_is_told() {
    assert!(told(&after(&[calls("shell", r#"{"command": "rm -r bui"#)])).contains("cut off"));
    assert!(told(&after(&[Reply { truncated: true, ..calls("shell", "{}") }])).contains("cut off"));
}

#[test]
fn empty_arguments_are_accepted() {
    assert!(
        matches!(after(&[calls("shell", "")]).next(), Next::CallTool(_, arguments) if arguments == json!({}))
    );
}

#[test]
fn a_tool_outside_the_boundary_is_never_called() {
    assert!(told(&after(&[calls("write_file", "{}")])).contains("may not use"));
    assert!(matches!(after(&vec![calls("write_file", "{}"); 3]).next(), Next::CallModel(_)));
    assert!(stopped(&after(&vec![calls("write_file", "{}"); 4])).contains("could not be used"));
}

const BARE_CALL: &str = r#"{"name": "shell", "arguments": {"command": "ls"}}"#;

#[test]
fn a_reply_that_is_one_call_and_nothing_else_is_taken_as_that_call() {
    let tagged = format!("<tool_call>\n{BARE_CALL}\n</tool_call>\n");
    for text in [BARE_CALL, &tagged, &BARE_CALL.replace("arguments", "parameters")] {
        let mut agent = after(&[says(text)]);
        let Next::CallTool(call, arguments) = agent.next() else { panic!("{text}") };
        assert_eq!((call.name.as_str(), arguments), ("shell", json!({ "command": "ls" })));
        agent.observe("a.txt", true, false);
        assert_eq!((asked(&agent).tools.len(), told(&agent)), (1, "a.txt".into()));
    }
}

#[test]
fn a_call_that_is_quoted_or_unclear_is_not_run() {
    for text in [
        format!("The file says: {BARE_CALL}"),
        format!("```json\n{BARE_CALL}\n```"),
        format!("{BARE_CALL}\n{BARE_CALL}"),
        format!("<tool_call>{}</tool_call>", BARE_CALL.replace("shell", "fetch_url")),
        BARE_CALL.replacen('{', r#"{"example": true, "#, 1),
    ] {
        assert!(asked(&after(&[says(&text)])).constraint.is_some(), "{text}");
    }
}

#[test]
fn an_agent_that_takes_no_bare_calls_asks_again() {
    let mut agent = agent(ToolCalls::Native).taking_bare_calls(false);
    agent.model_response(&says(BARE_CALL));
    assert!(asked(&agent).constraint.is_some());
}

#[test]
fn a_call_in_the_text_is_asked_for_again_in_a_constrained_form() {
    let mut agent = after(&[says(&format!("I will run <tool_call>{BARE_CALL}</tool_call>"))]);
    assert!(asked(&agent).constraint.is_some() && asked(&agent).tools.is_empty());
    agent.model_response(&says(r#"{"action": {"tool": "shell", "arguments": {"command": "ls"}}}"#));
    assert!(matches!(agent.next(), Next::CallTool(call, _) if call.name == "shell"));
    agent.observe("a.txt", true, false);
    assert_eq!((asked(&agent).tools.len(), told(&agent)), (1, "a.txt".into()));
}

#[test]
fn a_model_without_tool_calls_acts_and_finishes_by_schema() {
    let mut agent = agent(ToolCalls::Schema);
    agent.model_response(&says(r#"{"action": {"tool": "shell", "arguments": {}}}"#));
    agent.observe("a.txt", true, false);
    assert_eq!(told(&agent), "Result: a.txt");
    agent.model_response(&says(r#"{"action": {"tool": "finish", "arguments": {"answer": "One file."}}}"#));
    assert_eq!(agent.next(), Next::End(Ending::Done("One file.".into())));
}

#[test]
fn repeats_are_noticed_unless_files_change_between_them() {
    let mut agent = agent(ToolCalls::Native);
    let mut test = |arguments: &str, changed| {
        agent.model_response(&calls("shell", arguments));
        agent.observe("failed", false, changed);
        agent.clone()
    };
    for _ in 0..5 {
        test(r#"{"a": 1, "b": 2}"#, true);
    }
    assert!(told(&test(r#"{"b":2,"a":1}"#, false)).contains("made this call before"));
    assert!(stopped(&test(r#"{"a": 1, "b": 2}"#, false)).contains("same shell call"));
}

#[test]
fn context_stays_bounded_until_the_cap_on_turns() {
    let mut agent = agent(ToolCalls::Native);
    for turn in 0..50 {
        assert!(estimate_tokens(&json!(asked(&agent)).to_string()) <= 2000);
        agent.model_response(&calls("shell", &format!(r#"{{"n": {turn}}}"#)));
        agent.observe(&format!("{} end {turn}", "x".repeat(100_000)), true, false);
        if turn < 49 {
            assert!(
                told(&agent).contains("characters left out")
                    && told(&agent).ends_with(&format!("end {turn}"))
            );
        }
    }
    assert!(stopped(&agent).contains("50 replies"));
}

#[test]
fn thinking_goes_back_unchanged_or_not_at_all() {
    let mut agent = after(&[Reply { native: Some(json!("signed")), ..calls("shell", "{}") }]);
    agent.observe("ok", true, false);
    assert_eq!(asked(&agent).messages[2].native, Some(json!("signed")));
    agent.refused("too long");
    assert_eq!(asked(&agent).messages.len(), 2);
}

#[test]
fn told_to_go_on_an_agent_keeps_its_transcript_while_there_is_room() {
    let mut agent = after(&[calls("shell", "{}")]);
    agent.observe("ok", true, true);
    let before = asked(&agent).messages;
    assert!(agent.go_on("Again.").is_none(), "it has not answered");
    agent.model_response(&says("Done."));
    let now = asked(&agent.go_on("Again.").unwrap()).messages;
    assert_eq!(now[..before.len()], before);
    assert_eq!(Vec::from_iter(now[before.len()..].iter().map(|it| it.content.as_str())), ["Done.", "Again."]);
    assert!(agent.go_on(&"long ".repeat(2000)).is_none());
}

fn querying() -> Agent {
    let tool = |name: &str| ToolSpec { name: name.into(), description: String::new(), parameters: json!({}) };
    let write = |ask: &str, file: &str, table: Option<&str>| Write {
        ask: ask.into(),
        file: Some(file.into()),
        table: table.map(Into::into),
    };
    let writes = vec![write("A query.", "q.sql", Some("out.csv")), write("A report.", "report.docx", None)];
    let opening = Request { messages: vec![Message::new(Speaker::User, "The goal.")], ..Request::default() };
    let tools = ["sql", "write_file", "write_docx"].map(tool).to_vec();
    Agent::new(opening, tools, ToolCalls::Schema, Caps { turns: 50, context_tokens: 2000 })
        .directly(Some(Direct::new(writes, Folder::default(), vec!["in.csv".into()])))
}

/// Gives the reply, and then `result` for `sql`. Returns the calls that were made.
fn reply(agent: &mut Agent, text: &str, result: Result<&str, &str>) -> Vec<serde_json::Value> {
    agent.model_response(&says(text));
    let mut made = Vec::new();
    while let Next::CallTool(call, arguments) = agent.next() {
        let result = if call.name == "sql" { result } else { Ok("written") };
        agent.observe(result.unwrap_or_else(|error| error), result.is_ok(), true);
        made.push(json!([call.name, arguments]));
    }
    made
}

#[test]
fn a_direct_agent_is_offered_no_tools_and_each_reply_is_saved_by_one() {
    let mut agent = querying();
    assert!(asked(&agent).tools.is_empty() && asked(&agent).constraint.is_none());
    reply(&mut agent, "```sql\nSELECT b\n```", Err("no such column"));
    assert!(told(&agent).starts_with("no such column"));
    assert_eq!(
        reply(&mut agent, "Not\n```sql\nSELECT b\n```\nbut\n```sql\nSELECT a\n```", Ok("a\n1")),
        [
            json!(["write_file", { "path": "q.sql", "content": "SELECT a\n" }]),
            json!(["sql", { "file": "in.csv", "query": "SELECT a", "save_as": "out.csv" }]),
        ]
    );
    assert_eq!(told(&agent), "The query's result:\na\n1\n\nA report.");
    assert_eq!(
        reply(&mut agent, "```markdown\n# One\n```", Ok("")),
        [json!(["write_docx", { "path": "report.docx", "markdown": "# One" }])]
    );
    assert_eq!(agent.next(), Next::End(Ending::Done("Wrote q.sql, out.csv, report.docx.".into())));
    assert!(told(&agent.go_on("Too short.").unwrap()).ends_with("A report."));
    assert!(told(&agent.go_on("q.sql is wrong.").unwrap()).ends_with("A query."));
}

#[test]
fn a_direct_agent_stops_at_a_cut_off_reply_and_goes_on_with_tools_if_it_calls_one() {
    let mut agent = querying();
    agent.model_response(&Reply { truncated: true, ..says("```sql\nSELECT") });
    assert!(stopped(&agent).contains("cut off"));
    let mut agent = querying();
    agent.model_response(&calls("sql", "{}"));
    assert!(matches!(agent.next(), Next::CallTool(call, _) if call.name == "sql") && !agent.is_direct());
}

#[test]
fn a_calls_arguments_count_once_towards_a_full_conversation() {
    let command = "word ".repeat(1000);
    let mut agent = after(&[calls("shell", &json!({ "command": command }).to_string())]);
    agent.observe("Done.", true, true);
    let messages = asked(&agent).messages;
    let sent = messages.iter().flat_map(|message| &message.tool_calls);
    assert_eq!(sent.filter(|call| call.arguments.contains(&command)).count(), 1, "it started afresh");
}
