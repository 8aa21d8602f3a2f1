//! What is read from a model's reply, and from a client's cursor.

use hivewright_core::Score;
use hivewright_core::agent::{Agent, Caps, Next, ToolCalls};
use hivewright_core::chat::{Message, Reply, Request, Speaker, ToolSpec};
use hivewright_core::grader::{Check, Grader};
use hivewright_core::judge;
use hivewright_core::plan::Plan;
use hivewright_core::text::fold;
use hivewright_store::Cursor;
use serde_json::json;

use crate::{fuzz, mutate};

#[test]
fn a_plan_that_is_taken_can_be_run_with_the_tools_of_its_skill() {
    let step = |id: u8, after: &[u8], output: &str| json!({"id": id, "goal": "Do.", "depends_on": after, "priority": 3, "tools": ["shell"], "outputs": [output]});
    let samples = [json!({"steps": [step(1, &[], "a/b.md"), step(2, &[], "c"), step(3, &[1, 2], "c")]})];
    fuzz(
        1000,
        |rng| mutate::json_text(rng, &samples),
        |reply| {
            let Ok(plan) = Plan::read(&format!("Here:\n```json\n{reply}\n```"), &["shell".into()]) else {
                return false;
            };
            assert_eq!(plan.waves().concat().len(), plan.steps.len());
            for step in &plan.steps {
                assert!(step.tools.iter().all(|tool| tool == "shell"));
                assert!(
                    step.outputs.iter().all(|path| path.split('/').all(|part| !["", ".."].contains(&part)))
                );
            }
            true
        },
    );
}

#[test]
fn an_action_is_run_only_with_a_known_tool_and_an_object_of_arguments() {
    let action = |tool, arguments| json!({"action": {"tool": tool, "arguments": arguments}});
    let samples = [action("shell", json!({"command": "ls"})), action("finish", json!({"answer": "Done."}))];
    fuzz(
        1000,
        |rng| mutate::json_text(rng, &samples),
        |reply| {
            let next = |style| {
                let shell =
                    ToolSpec { name: "shell".into(), description: String::new(), parameters: json!({}) };
                let messages =
                    vec![Message::new(Speaker::System, "Work."), Message::new(Speaker::User, "Go.")];
                let caps = Caps { turns: 5, context_tokens: 2000 };
                let mut agent =
                    Agent::new(Request { messages, ..Request::default() }, vec![shell], style, caps);
                agent.model_response(&Reply { text: reply.clone(), ..Reply::default() });
                agent.next()
            };
            assert!(!matches!(next(ToolCalls::Native), Next::CallTool(..)), "text was run as a call");
            let Next::CallTool(call, arguments) = next(ToolCalls::Schema) else { return false };
            assert!(call.name == "shell" && arguments.is_object());
            true
        },
    );
}

#[test]
fn a_judge_passes_an_answer_only_by_saying_so() {
    let samples =
        ["pass", "**Partial.**", "fail"].map(|verdict| json!({"reason": "It is so.", "verdict": verdict}));
    let request = judge::request("It is right.", "2 + 2?", &[], "4", 100);
    fuzz(
        1000,
        |rng| mutate::json_text(rng, &samples),
        |reply| {
            let (score, reason) = judge::read(&request, reply);
            assert!(score != Some(Score::ONE) || fold(reply).contains("pass"));
            assert!(score.is_some() || reason.is_some_and(|reason| reason.contains("no verdict")));
            score.is_some()
        },
    );
}

#[test]
fn an_expected_answer_that_a_grader_takes_passes_that_grader() {
    let samples =
        ["**Billing.**", "It costs -$1,234.50", "3,5 or 1e-3", r#"{"a/b": [1.0, "X"], "c": {"d": null}}"#];
    let graders = ["equality", "contains", "number", "json", "f1"]
        .map(|kind| serde_json::from_value::<Grader>(json!({"kind": kind})).unwrap());
    fuzz(
        1000,
        |rng| (mutate::pick(rng, &graders), mutate::text(rng, &samples)),
        |(grader, answer)| {
            let Ok(Check::Rule(rule)) = grader.check(Some(answer)) else { return false };
            assert_eq!(rule(answer), Score::ONE);
            true
        },
    );
}

#[test]
fn a_cursor_begins_with_a_whole_number() {
    fuzz(
        1000,
        |rng| mutate::text(rng, &["1711893900000000.task_0f", "-1."]),
        |text| {
            let is_taken = text.parse::<Cursor>().is_ok();
            assert!(!is_taken || text.split('.').next().unwrap().parse::<i64>().is_ok());
            is_taken
        },
    );
}
