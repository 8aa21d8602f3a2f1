//! What scripted models read from a request, and the skill that most tests of work use.

use serde_json::{Value, json};

use super::user::{Script, User, call};

/// A reply's text, or an HTTP status and message. A text made by [`call`] is a tool call.
pub(crate) type Reply = Result<String, (u16, String)>;

pub(crate) fn system(request: &Value) -> &str {
    request["messages"][0]["content"].as_str().unwrap()
}

pub(crate) fn task(request: &Value) -> &str {
    request["messages"][1]["content"].as_str().unwrap()
}

/// The last message, whoever sent it.
pub(crate) fn last(request: &Value) -> &str {
    text(&request["messages"].as_array().unwrap().last().unwrap()["content"])
}

/// The results of the calls made so far.
pub(crate) fn results(request: &Value) -> Vec<&str> {
    let messages = request["messages"].as_array().unwrap().iter();
    messages
        .filter(|message| message["role"] == "tool")
        .map(|message| message["content"].as_str().unwrap())
        .collect()
}

pub(crate) fn is_planning(request: &Value) -> bool {
    system(request).starts_with("You plan work")
}

pub(crate) fn is_judging(request: &Value) -> bool {
    system(request).starts_with("You grade")
}

/// A judge's reply.
pub(crate) fn ruling(verdict: &str) -> String {
    json!({ "reason": "So it is.", "verdict": verdict }).to_string()
}

/// Worm's reply about some failures: their root cause, and the fields that hold its `changes`.
#[allow(dead_code, reason = "no test of the server scripts Worm")]
pub(crate) fn reflection(cause: &str, mut changes: Value) -> Reply {
    changes["explanation"] = json!("It is wrong.");
    changes["root_cause"] = json!(cause);
    changes["confidence_percent"] = json!(90);
    Ok(changes.to_string())
}

pub(crate) fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": content }))
}

#[allow(dead_code, reason = "no test of the server runs a command")]
pub(crate) fn shell(command: &str) -> Reply {
    call("shell", json!({ "command": command }))
}

/// Makes these calls in turn, then finishes.
pub(crate) fn in_turn(request: &Value, calls: &[Reply]) -> Reply {
    calls.get(results(request).len()).cloned().unwrap_or_else(|| Ok("Done.".into()))
}

pub(crate) fn step(id: u32, goal: &str, after: &[u32], tools: &[&str], outputs: &[&str]) -> Value {
    json!({ "id": id, "goal": goal, "depends_on": after, "priority": 3, "tools": tools, "outputs": outputs })
}

pub(crate) fn plan(steps: &[Value]) -> Reply {
    Ok(json!({ "steps": steps }).to_string())
}

/// A user who has the skill `build`, with these tools.
pub(crate) fn builder(tools: &str, script: Script) -> User {
    let user = User::new(script);
    user.write(
        "build/SKILL.md",
        format!("---\nname: build\ndescription: Builds.\nallowed-tools: {tools}\n---\nBuild it."),
    );
    user.ok(&["skill", "add", "build"]);
    user
}

impl User {
    /// Runs `build`, delivering to `out`.
    #[track_caller]
    pub(crate) fn build(&self, code: i32, more: &[&str]) -> Value {
        self.exits(code, &[&["run", "Make it.", "--skill", "build", "--out", "out"], more].concat())
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub(crate) fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

#[allow(dead_code, reason = "no test of the server evaluates a file")]
pub(crate) mod fruit {
    use super::*;
    use crate::support::user::{FRUITS, fruit_cases};

    /// Knows each fruit's colour, but for those that the prompt tells it to "forget".
    pub(crate) fn names_colours(request: &Value) -> Reply {
        let asked = last(request);
        let knows = |fruit: &str| !system(request).contains(&format!("forget {fruit}"));
        let known = FRUITS.into_iter().find(|(fruit, _)| asked.contains(fruit) && knows(fruit));
        Ok(known.map_or("red", |(_, colour)| colour).to_owned())
    }

    /// A user with `good.txt`, `bad.txt` and a `cases.csv` of `count` rows, and no store.
    pub(crate) fn with_files(script: Script, count: usize) -> User {
        let user = User::new(script);
        user.write("cases.csv", fruit_cases(count));
        user.write("good.txt", "Name the colour.");
        user.write("bad.txt", "Name the colour, but forget lime.");
        user.write("hivewright.toml", "[calls]\nretries = 0\n");
        user
    }
}
