use serde_json::{Value, json};

use crate::support::*;

#[test]
fn langfuse_items_that_are_archived_are_left_out() {
    let item = |status: &str, question: &str| {
        json!({ "id": question, "status": status, "datasetId": "d", "input": { "question": question },
                "expectedOutput": "yes", "metadata": { "sessionId": question } })
    };
    let items = [item("ACTIVE", "a"), item("ARCHIVED", "b"), item("ACTIVE", "c")];
    let page = json!({ "data": items, "meta": { "page": 1 } }).to_string();
    for text in [lines(&items), page] {
        let reading =
            check(read("a.json", text, "", &[]), "Langfuse dataset", &["a -> yes @a", "c -> yes @c"]);
        assert!(reading.warnings[0].ends_with("2: the item is archived."), "{:?}", reading.warnings);
    }
    let sheet = "status,input,expectedOutput\nACTIVE,\"{\"\"q\"\":1}\",x\nARCHIVED,b,y\n";
    check(read("a.csv", sheet, "", &["q"]), "Langfuse dataset", &["q: 1 -> x"]);
    check(read("a.csv", sheet, "--expected expectedOutput", &[]), "Langfuse dataset", &[r#"{"q":1} -> x"#]);
}

#[test]
fn langfuse_traces_are_grouped_by_user_or_else_by_session() {
    let trace = |said: &str, user: Value| {
        json!({ "timestamp": "2024-03-01", "userId": user, "sessionId": said,
                "input": { "messages": [{ "role": "user", "content": said }] },
                "output": { "role": "assistant", "content": "ok" } })
    };
    let reading = jsonl(&[trace("a", json!("ann")), trace("b", Value::Null)]);
    check(reading, "Langfuse traces", &["a -> ok @ann", "b -> ok @b"]);
}

#[test]
fn langsmith_examples_are_unwrapped() {
    let example = |outputs: Value| {
        lines(&[
            json!({ "inputs": { "tone": "dry", "question": "Why?" }, "outputs": outputs, "metadata": {} }),
        ])
    };
    let one = example(json!({ "result": "So." }));
    check(read("a.jsonl", &one, "", &[]), "LangSmith dataset", &["tone: dry / question: Why? -> So."]);
    check(read("a.jsonl", &one, "", &["tone"]), "LangSmith dataset", &["tone: dry / Why? -> So."]);
    let two = example(json!({ "x": "1", "y": "2" }));
    refused(read("a.jsonl", &two, "", &[]), "any of outputs.x, outputs.y could be the answer");
    check(
        read("a.jsonl", &two, "--expected outputs.y", &["tone"]),
        "LangSmith dataset",
        &["tone: dry / Why? -> 2"],
    );
    let sheet = "input_tone,input_question,output_answer\ndry,Why?,So.\n";
    check(read("a.csv", sheet, "", &["tone"]), "LangSmith dataset", &["tone: dry / Why? -> So."]);
}

#[test]
fn langchain_messages_are_turns_and_a_history_goes_before_the_question() {
    let said = |kind: &str, content: &str| json!({ "type": kind, "data": { "content": content } });
    let reading = jsonl(&[
        json!({ "inputs": { "question": "c", "history": [said("human", "a"), said("ai", "b")] },
                "outputs": { "output": said("ai", "d") } }),
        json!({ "inputs": { "question": "e", "history": [] }, "outputs": { "output": "f" } }),
    ]);
    check(reading, "LangSmith dataset", &["user: a / assistant: b / user: c -> d", "e -> f"]);
}

#[test]
fn braintrust_gives_expected_answers_or_else_the_outputs_of_root_spans() {
    let record =
        |n: u32| json!({ "_xact_id": "1", "input": n, "expected": "x", "metadata": { "user_id": n } });
    let page = json!({ "events": [record(1), record(2)], "cursor": "c" }).to_string();
    check(read("a.json", page, "", &[]), "Braintrust dataset", &["1 -> x @1", "2 -> x @2"]);
    let span = |input: &str, parents: Value| json!({ "root_span_id": "r", "span_parents": parents, "input": input, "output": "y", "expected": null });
    check(jsonl(&[span("a", Value::Null), span("b", json!(["r"]))]), "Braintrust logs", &["a -> y"]);
}

#[test]
fn in_a_dataset_json_with_an_error_is_an_answer_like_any_other() {
    let item =
        json!({ "datasetId": "d", "input": "divide by 0", "expectedOutput": { "error": { "code": 1 } } });
    check(jsonl(&[item]), "Langfuse dataset", &[r#"divide by 0 -> {"error":{"code":1}}"#]);
}

#[test]
fn a_braintrust_span_that_failed_is_left_out() {
    let span = |input: &str, error: Value| json!({ "root_span_id": input, "input": input, "output": "y", "error": error });
    let reading = jsonl(&[span("a", Value::Null), span("b", json!("timed out"))]);
    let reading = check(reading, "Braintrust logs", &["a -> y"]);
    assert_eq!(reading.warnings, ["Left out line 2: the request failed."]);
}

#[test]
fn langchain_messages_may_be_streamed_or_name_their_role_or_list_their_parts() {
    let asked = json!({ "type": "chat", "data": { "role": "user", "content": ["a"] } });
    let parts = json!([{ "type": "reasoning", "reasoning": "hm" }, { "type": "text", "text": "b" }]);
    let told = json!({ "type": "AIMessageChunk", "data": { "content": parts } });
    let example = json!({ "inputs": { "input": [asked] }, "outputs": { "output": told } });
    check(jsonl(&[example]), "LangSmith dataset", &["a -> b"]);
}
