//! Long conversations, whose turns are stored once.

use hivewright_core::chat::{Message, Speaker};
use hivewright_core::input::{Conversation, Input};
use hivewright_core::task::Origin;

use crate::*;

on_both!(
    a_rated_chat_takes_linear_space_and_goes_with_its_last_task_or_case,
    an_agents_run_is_read_back_as_it_was_sent,
    deleting_one_user_leaves_the_turns_that_another_shares,
);

const STORED_BYTES: &str = "SELECT (SELECT COALESCE(SUM(length(body)), 0) FROM tasks)
                                 + (SELECT COALESCE(SUM(length(setup) + length(input)), 0) FROM cases)
                                 + (SELECT COALESCE(SUM(length(body)), 0) FROM turns)";

fn said(role: Speaker, turn: usize) -> Message {
    Message::new(role, format!("{role:?} {turn}{}", " word".repeat(170)))
}

/// The request for one turn, under a system message that is never the same.
fn request(user: &str, turn: usize) -> Task {
    let system = Message::new(Speaker::System, format!("It is minute {turn}."));
    let earlier = (0..turn).flat_map(|turn| [said(Speaker::User, turn), said(Speaker::Assistant, turn)]);
    let conversation =
        Conversation { before: [system].into_iter().chain(earlier).collect(), ..Default::default() };
    let mut task = answered(&task(&said(Speaker::User, turn).content, 3), "answer");
    task.brief.input.conversation = Some(Box::new(conversation));
    Task { origin: Origin { user: Some(user.into()), ..Origin::default() }, ..task }
}

async fn a_rated_chat_takes_linear_space_and_goes_with_its_last_task_or_case(database: Database) {
    let (store, _) = database.open().await;
    let chat = Vec::from_iter((0..60).map(|turn| request("ann", turn)));
    let mut sizes = Vec::new();
    for task in &chat {
        store.record_task(task).await.unwrap();
        store.add_feedback(task, rating(1.0), &person()).await.unwrap();
        sizes.push(database.number(STORED_BYTES).await);
    }
    assert!(sizes[59] - sizes[49] < (sizes[19] - sizes[9]) * 11 / 10, "{sizes:?}");
    assert_eq!(store.tasks(100).await.unwrap(), Vec::from_iter(chat.iter().rev().cloned()));

    assert_eq!(store.expire_tasks(jiff::Timestamp::now()).await.unwrap(), 60);
    let cases = stored_cases(&store, None).await;
    assert!(cases.iter().map(|case| &case.input).eq(chat.iter().map(|task| &task.brief.input)));
    let last = cases[59].id().to_string();
    store.edit_case("triage", &last, "better", true, &person()).await.unwrap();
    assert_eq!(stored_cases(&store, None).await[59].input, cases[59].input);
    store.remove_cases("triage", &[last], &person()).await.unwrap();
    assert_eq!(database.number("SELECT COUNT(*) FROM turns").await, 2 * 58);
    store.forget_user("ann", &person()).await.unwrap();
    assert_eq!(database.number(STORED_BYTES).await, 0);
}

async fn an_agents_run_is_read_back_as_it_was_sent(database: Database) {
    let (store, _) = database.open().await;
    let call = ToolCall { id: "1".into(), name: "look".into(), arguments: "{}".into() };
    let step = |number| {
        let asked = Message { tool_calls: vec![call.clone()], ..Message::new(Speaker::Assistant, "") };
        [asked, Message { answers: Some(call.clone()), ..said(Speaker::Tool, number) }]
    };
    let after = |steps| Vec::from_iter((0..steps).flat_map(step));
    for steps in 0..20 {
        let conversation = Some(Box::new(Conversation { after: after(steps), ..Default::default() }));
        let mut queued = task("find it", 3);
        queued.brief.input = Input { conversation, ..queued.brief.input };
        let claim = store.submit(&queued, Some("first")).await.unwrap().unwrap();
        store.hand_back(&claim, answered(&claim.task, "answer"), Default::default()).await.unwrap();
        assert_eq!(store.task(&queued.id).await.unwrap().brief, queued.brief);
    }
    assert_eq!(database.number("SELECT COUNT(*) FROM turns").await, 1 + 2 * 19);
}

async fn deleting_one_user_leaves_the_turns_that_another_shares(database: Database) {
    let (store, _) = database.open().await;
    let [ann, bob] = [request("ann", 30), request("bob", 10)];
    store.record_tasks(&[ann, bob.clone()]).await.unwrap();
    store.forget_user("ann", &person()).await.unwrap();
    assert_eq!(store.task(&bob.id).await.unwrap(), bob);
    assert_eq!(database.number("SELECT COUNT(*) FROM turns").await, 20);
}
