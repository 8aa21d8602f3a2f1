//! How a skill is named: as a model, or by its base URL.

use serde_json::{Value, json};

use super::{ALL, ask};
use crate::harness::TOKEN;
use crate::mock::{Provider, says_green, user_with};
use crate::support::script::{each, system};

#[test]
fn a_plain_name_or_a_base_url_selects_the_skill_in_every_protocol() {
    let provider = Provider::new(says_green);
    let user = user_with("");
    user.ok(&["skill", "new", "größe", "--instructions", "Name the size."]);
    let server = provider.serve(&user);
    for path in ALL {
        ask(&server, path, json!({ "model": "colour" })).json(200);
        assert_eq!(system(&provider.last()), "Name the colour.");
        for model in [json!("gpt-4.1"), json!("skill/colour"), Value::Null] {
            ask(&server, &format!("/s/größe{path}"), json!({ "model": model })).json(200);
            assert_eq!(system(&provider.last()), "Name the size.");
        }
        assert!(ask(&server, &format!("/s/none{path}"), json!({})).json(404)["error"].is_object());
    }
}

#[test]
fn an_anthropic_client_with_openais_base_url_is_told_what_to_leave_out() {
    let user = user_with("");
    let server = user.serve(&[]);
    for path in ["/v1/v1/messages", "/s/colour/v1/v1/messages"] {
        let refusal = server.ask(TOKEN, "POST", path, "{}").json(404).to_string();
        assert!(refusal.contains("leave it out of the base URL"), "{refusal}");
    }
}

#[test]
fn models_are_listed_and_shown_in_the_form_of_the_client_that_asks() {
    let user = user_with("");
    let server = user.serve(&[]);
    for path in [
        "/v1/models/colour",
        "/v1/models/skill/colour",
        "/v1/models/skill%2Fcolour",
        "/s/colour/v1/models/gpt-4o",
    ] {
        let model = server.get(path);
        assert_eq!([&model["id"], &model["object"]], ["skill/colour", "model"], "{path}");
    }
    assert_eq!(server.get("/v1/models/general")["id"], "skill/general");
    assert_eq!(each(&server.get("/s/colour/v1/models")["data"], "id"), ["skill/colour"]);
    assert_eq!(
        server.ask(TOKEN, "GET", "/v1/models/other/colour", "").json(404)["error"]["code"],
        "model_not_found"
    );

    let as_anthropic =
        |path| server.send("GET", path, &[("x-api-key", TOKEN), ("anthropic-version", "2023-06-01")], "");
    let list = as_anthropic("/v1/models").json(200);
    assert_eq!(json!([list["has_more"], list["first_id"]]), json!([false, list["data"][0]["id"]]));
    let model = as_anthropic("/v1/models/skill%2Fcolour").json(200);
    assert!(model["type"] == "model" && list["data"].as_array().unwrap().contains(&model), "{model}");
    let missing = as_anthropic("/v1/models/none").json(404);
    assert_eq!(missing["error"]["type"], "not_found_error");
    assert!(missing["error"]["message"].as_str().unwrap().contains("/s/NAME/v1"), "{missing}");
}
