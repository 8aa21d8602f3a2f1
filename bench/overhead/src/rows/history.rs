//! The task row's work, on a small store and on a large one.

use anyhow::{Context, Result};

use super::ratio::{Ratio, Target};
use super::task::{Cost, Notes, WARM_UP};
use crate::options::Options;
use crate::process::{isolated, output};

const SMALL: u32 = 1000;

/// A store that holds `tasks` once it has been warmed up.
async fn filled(options: &Options, tasks: u32) -> Result<Notes> {
    let mut notes = Notes::new(options, None)?;
    let server = notes.hive.serve()?;
    notes.run(&server, 1).await?;
    let original = notes.hive.succeeded(&server, 1).await?.pop().context("the first task is missing")?.id;
    drop(server);
    let copies = (tasks - 1 - WARM_UP).to_string();
    let arguments = ["-c", include_str!("fill_history.py"), "hivewright.db", &original, &copies];
    print!("{}", String::from_utf8(output(isolated("python3", notes.hive.folder()).args(arguments))?)?);
    Ok(notes)
}

fn median(costs: &[Cost], figure: fn(&Cost) -> f64) -> f64 {
    let mut figures = Vec::from_iter(costs.iter().map(figure));
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub(crate) async fn measure(options: &Options) -> Result<Vec<Ratio>> {
    let history = options.history.unwrap_or(options.size(1_000_000, 10_000));
    let tasks = options.tasks.unwrap_or(options.size(1000, 200));
    let mut large = filled(options, history).await?;
    let mut on_small = Vec::new();
    let mut on_large = Vec::new();
    // The two take turns, so that a slow minute of the machine's falls on both.
    for _ in 0..options.size(3, 1) {
        let mut small = filled(options, SMALL).await?;
        for (size, notes, costs) in [(SMALL, &mut small, &mut on_small), (history, &mut large, &mut on_large)]
        {
            let cost = notes.measure(tasks).await?;
            println!("With {size} in history: {cost}");
            costs.push(cost);
        }
    }
    let growth = |what: &str, figure: fn(&Cost) -> f64| {
        let small = median(&on_small, figure);
        let large = median(&on_large, figure);
        Ratio {
            work: format!("Task with {history} in history: times the {what}"),
            ours: format!("{large:.2} ms"),
            against: format!("With {SMALL}, {small:.2} ms"),
            result: large / small,
            target: Target::AtMost(1.2),
        }
    };
    Ok(vec![growth("CPU", |cost| cost.cpu_ms), growth("time", |cost| 1000.0 / cost.per_second)])
}
