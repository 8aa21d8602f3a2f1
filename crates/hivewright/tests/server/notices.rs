//! What a webhook's answer does to the notices that follow.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use serde_json::Value;

use crate::support::loopback::Loopback;
use crate::support::script::text;
use crate::support::user::User;
use crate::support::wait::eventually;

#[test]
fn a_webhook_is_left_alone_for_as_long_as_it_asks_and_one_that_is_gone_holds_up_nothing() {
    let heard = Arc::<Mutex<Vec<(Instant, String)>>>::default();
    let hear = {
        let heard = heard.clone();
        async move |axum::Json(notice): axum::Json<Value>| {
            let mut heard = heard.lock().unwrap();
            heard.push((Instant::now(), text(&notice["data"]["subject"]).to_owned()));
            let status = if heard.len() == 1 { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::GONE };
            (status, [("retry-after", "4")])
        }
    };
    let receiver = Loopback::serve(axum::Router::new().fallback(hear));
    let hook = format!("[[webhooks]]\nurl = '{}/'\nevents = ['token.']", receiver.url);
    let user = User::new(|_| Ok(String::new()));
    user.write("hivewright.toml", hook);
    let _server = user.serve(&[]);
    for name in ["first", "second"] {
        user.ok(&["token", "create", name, "--role", "viewer"]);
    }
    let heard = eventually(|| Some(heard.lock().unwrap().clone()).filter(|heard| heard.len() >= 3));
    assert_eq!(heard.iter().map(|(_, name)| name).collect::<Vec<_>>(), ["first", "first", "second"]);
    assert!(heard[1].0 - heard[0].0 >= Duration::from_secs(4));
}
