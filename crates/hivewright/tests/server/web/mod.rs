//! The dashboard.

mod browser;
mod evaluation;
mod evidence;
mod results;
mod sessions;

use std::time::Duration;

use serde_json::Value;

use crate::support::script::{
    Reply, builder, in_turn, is_judging, is_planning, plan, ruling, step, system, task, write,
};
use crate::support::user::{User, copies_examples};

/// It would show as an image, and fail to load, if any page took it for HTML.
const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// Plans and writes three files for `build`, and names colours well only when told to look closely.
fn model(request: &Value) -> Reply {
    let table = "sales.csv";
    let page = "report.html";
    let odd = format!("{MARKUP}.txt");
    if is_planning(request) {
        return plan(&[
            step(1, "Total the sales by region", &[], &["write_file"], &[table]),
            step(2, &format!("Note {MARKUP}"), &[], &["write_file"], &[&odd]),
            step(3, "Write the report", &[1, 2], &["write_file"], &[page]),
        ]);
    }
    if system(request).contains("Build it.") {
        // The browser has time to see the task running.
        let milliseconds = if task(request).contains("for ever") { 20_000 } else { 600 };
        std::thread::sleep(Duration::from_millis(milliseconds));
        let call = match task(request) {
            asked if asked.contains("Write the report") => {
                write(page, "<h1 style='color: teal'>Sales</h1><script>document.body.append('ran')</script>")
            }
            asked if asked.contains("Total the sales") => write(table, "region,total\nNorth,120\nSouth,95\n"),
            _ => write(&odd, MARKUP),
        };
        return in_turn(request, &[call, Ok(format!("Done. {MARKUP}"))]);
    }
    if system(request).contains("Hang.") {
        std::thread::sleep(Duration::from_secs(40));
    }
    if system(request).contains("wrong key") {
        return Err((401, "Incorrect API key".to_owned()));
    }
    let input = request["messages"].as_array().unwrap().last().unwrap()["content"].to_string();
    match [("lime", "green"), ("banana", "yellow")].iter().find(|(fruit, _)| input.contains(fruit)) {
        Some((_, colour)) if system(request).contains("closely") => Ok((*colour).to_owned()),
        _ if is_judging(request) => Ok(ruling("pass")),
        _ => copies_examples(request),
    }
}

fn user() -> User {
    builder("write_file", model)
}
