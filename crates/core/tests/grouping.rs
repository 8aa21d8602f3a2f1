//! Which cases are found to belong together.
#![allow(clippy::unwrap_used)]

use hivewright_core::case::{Case, Split};
use hivewright_core::grouping::{Member, place};
use hivewright_core::input::Input;

fn member(input: Input) -> Member {
    Member { case: Case { input, ..Case::default() }, user: None, split: None }
}

fn words(seed: u64, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    Vec::from_iter((0..count).map(|_| format!("w{}", random.usize(..5000)))).join(" ")
}

/// For each of `inputs`, the first of them that is in its group. They stand among a hundred unrelated rows.
fn firsts(inputs: impl IntoIterator<Item = impl Into<Input>>) -> Vec<usize> {
    let mut members = Vec::from_iter(inputs.into_iter().map(|input| member(input.into())));
    let count = members.len();
    members.extend((1000..1100).map(|seed| member(words(seed, 10).into())));
    let placed = place(&members);
    Vec::from_iter(placed[..count].iter().map(|own| placed.iter().position(|it| it == own).unwrap()))
}

#[test]
fn replies_forwards_typos_and_respellings_are_copies() {
    let text = "My parcel has not arrived and the tracking page shows nothing since Monday";
    let copies = [
        text.to_owned(),
        format!("Re: {text}"),
        format!("FWD: {}!", text.to_uppercase()),
        text.replace("tracking", "trakcing"),
        format!("Hello,\n\n> {text}\n\nThanks"),
        "My card was charged twice and the bank shows nothing".to_owned(),
    ];
    assert_eq!(firsts(copies), [0, 0, 0, 0, 0, 5]);
}

#[test]
fn text_without_spaces_has_copies_too() {
    let text = "我的包裹还没有送到，物流页面从星期一开始就没有更新";
    assert_eq!(
        firsts([text.to_owned(), format!("回复：{text}"), "我想取消订阅并申请退款".to_owned()]),
        [0, 0, 2]
    );
}

#[test]
fn rows_that_share_only_a_form_or_a_signature_are_independent() {
    let signature = words(7, 40);
    let row = |n: u64| format!("Please look up the state of order {n} for me.\n{signature}");
    assert_eq!(firsts((0..200).map(row)), Vec::from_iter(0..200));
}

#[test]
fn questions_on_one_passage_are_a_group() {
    let ask = |passage: u64, question: u64| {
        let variables = [("context".into(), words(passage, 80)), ("question".into(), words(question, 8))];
        Input { variables: variables.into(), ..Input::default() }
    };
    assert_eq!(firsts([ask(1, 11), ask(2, 12), ask(1, 13), ask(2, 14), ask(3, 15)]), [0, 1, 0, 1, 4]);
}

#[test]
fn a_group_with_a_search_case_is_all_search_cases() {
    let of = |seed, split| {
        let mut member = Member { split, ..member(words(seed, 10).into()) };
        member.case.group = Some("one".into());
        member
    };
    let splits = |members: &[Member]| Vec::from_iter(place(members).into_iter().map(|it| it.split));
    let held_out = Some(Split::HeldOut);
    assert_eq!(splits(&[of(1, held_out), of(2, Some(Split::Search)), of(3, held_out)]), [Split::Search; 3]);
    for seed in 0..8 {
        assert_eq!(splits(&[of(seed, None), of(100, held_out)]), [Split::HeldOut; 2]);
    }
}

#[test]
fn one_short_message_is_a_group_whoever_sent_it() {
    let sent = |message: u64, customer: u64| Input {
        variables: [("customer".into(), words(customer, 5))].into(),
        ..words(message, 7).into()
    };
    assert_eq!(firsts([sent(1, 11), sent(2, 11), sent(1, 12)]), [0, 1, 0]);
}

#[test]
fn requests_that_share_only_one_of_a_few_system_prompts_are_independent() {
    let request = |n: u64| {
        let messages = [("system", words(n % 3, 40)), ("user", words(100 + n, 8))];
        let messages =
            messages.map(|(role, content)| serde_json::json!({ "role": role, "content": content }));
        hivewright_core::openai::input(&serde_json::json!({ "messages": messages }))
    };
    assert_eq!(firsts((0..120).map(request)), Vec::from_iter(0..120));
}
