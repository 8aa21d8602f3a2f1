//! Questions on public tables, answered by the bundled `tables` skill and graded against answers that are computed
//! here, with neither SQL nor Hivewright's readers. The model is the one that `HIVEWRIGHT_MODEL` names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;
use hivewright_bench::Installation;
use hivewright_core::Score;
use hivewright_core::grader::{Check, Grader};

#[derive(Parser)]
struct Arguments {
    /// The folder with penguins.csv, seattle-weather.csv and airports.csv
    data: PathBuf,
    /// A hivewright.toml to use
    #[arg(long)]
    config: Option<PathBuf>,
}

type Row = HashMap<String, String>;
type Answer = fn(&[Row]) -> f64;

fn count(rows: &[Row], wanted: impl Fn(&Row) -> bool) -> f64 {
    rows.iter().filter(|row| wanted(row)).count() as f64
}

fn numbers<'a>(rows: impl IntoIterator<Item = &'a Row>, column: &str) -> Vec<f64> {
    rows.into_iter().filter_map(|row| row[column].parse().ok()).collect()
}

fn mean(values: Vec<f64>) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn most(values: Vec<f64>) -> f64 {
    values.into_iter().fold(f64::MIN, f64::max)
}

const QUESTIONS: [(&str, &str, Answer); 9] = [
    ("penguins", "How many penguins are of the species Gentoo?", |rows| {
        count(rows, |row| row["species"] == "Gentoo")
    }),
    ("penguins", "What is the mean body mass of Adelie penguins?", |rows| {
        mean(numbers(rows.iter().filter(|row| row["species"] == "Adelie"), "body_mass_g"))
    }),
    ("penguins", "How many female penguins live on the island Dream?", |rows| {
        count(rows, |row| row["sex"] == "female" && row["island"] == "Dream")
    }),
    ("seattle-weather", "What is the highest maximum temperature?", |rows| most(numbers(rows, "temp_max"))),
    ("seattle-weather", "On how many days was the weather snow?", |rows| {
        count(rows, |row| row["weather"] == "snow")
    }),
    ("seattle-weather", "What was the total precipitation in 2014?", |rows| {
        numbers(rows.iter().filter(|row| row["date"].starts_with("2014")), "precipitation").iter().sum()
    }),
    ("airports", "How many airports are in the state TX?", |rows| count(rows, |row| row["state"] == "TX")),
    ("airports", "What is the latitude of the northernmost airport?", |rows| most(numbers(rows, "latitude"))),
    ("airports", "How many airports are outside the country USA?", |rows| {
        count(rows, |row| row["country"] != "USA")
    }),
];

fn read(path: &Path) -> Result<Vec<Row>> {
    Ok(csv::Reader::from_path(path)?.deserialize().collect::<Result<_, _>>()?)
}

fn main() -> Result<()> {
    let Arguments { data, config } = Arguments::parse();
    let hive = Installation::configured(config.as_deref())?;
    let grader = Grader::Number { tolerance: 0.001, relative: true };
    let mut right = 0;
    println!("| question | answer | given | right |\n|---|---|---|---|");
    for (table, question, answer) in QUESTIONS {
        let path = data.join(format!("{table}.csv")).canonicalize()?;
        let expected = format!("{:.2}", answer(&read(&path)?));
        let task =
            hive.attempt(&["run", question, "--skill", "tables", "--input", &path.to_string_lossy()])?;
        let given = task["output"].as_str().unwrap_or("(the task failed)");
        let is_right =
            matches!(grader.check(Some(&expected))?, Check::Rule(rule) if rule(given) == Score::ONE);
        right += usize::from(is_right);
        println!("| {question} | {expected} | {} | {is_right} |", hivewright_core::text::one_line(given, 80));
    }
    println!("\n{right} of {} are right.", QUESTIONS.len());
    Ok(())
}
