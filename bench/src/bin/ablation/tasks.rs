//! The tasks. Banking77 is PolyAI's (Casanueva et al. 2020, CC BY 4.0), and the airports are the FAA's.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use hivewright_core::case::{Case, Split};
use hivewright_core::chat::Constraint;
use hivewright_core::retrieval::Index;
use hivewright_core::skill::{Example, Skill};
use hivewright_core::text::normalise;

const INTENTS: usize = 5;
/// Longer inputs are left out, since reading them is most of a small model's time.
const MAX_INPUT_CHARS: usize = 60;

pub(crate) struct Task {
    pub(crate) skill: Skill,
    pub(crate) train: Vec<Case>,
    /// No optimiser is given these.
    pub(crate) test: Vec<Case>,
}

fn short_cases(
    path: &Path,
    case: impl Fn(&csv::StringRecord) -> (String, &str),
    seed: u64,
) -> Result<Vec<Case>> {
    let mut file = csv::Reader::from_path(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut cases = Vec::new();
    for row in file.records() {
        let row = row?;
        let (input, expected) = case(&row);
        cases
            .extend((input.len() <= MAX_INPUT_CHARS).then(|| Case::new(&input, Some(expected))).transpose()?);
    }
    fastrand::Rng::with_seed(seed).shuffle(&mut cases);
    Ok(cases)
}

impl Task {
    fn new(skill: Skill, train: Vec<Case>, mut test: Vec<Case>, rows: usize) -> Self {
        let seen: BTreeSet<String> = train.iter().map(|case| normalise(&case.input.text)).collect();
        test.retain(|case| !seen.contains(&normalise(&case.input.text)));
        test.truncate(rows);
        Self { skill, train, test }
    }

    /// Classification. Each `draw` of one seed has intents of its own.
    pub(crate) fn intents(data: &Path, seed: u64, draw: usize, rows: usize) -> Result<Self> {
        let read = |file: &str| {
            short_cases(&data.join("banking77").join(file), |row| (row[0].to_owned(), &row[1]), seed)
        };
        let mut train = read("train.csv")?;
        let mut test = read("test.csv")?;
        let mut all =
            Vec::from_iter(train.iter().filter_map(|case| case.expected.clone()).collect::<BTreeSet<_>>());
        fastrand::Rng::with_seed(seed).shuffle(&mut all);
        let intents = all[draw * INTENTS..][..INTENTS].to_vec();
        for cases in [&mut train, &mut test] {
            cases.retain(|case| case.expected.as_ref().is_some_and(|intent| intents.contains(intent)));
        }
        let skill = Skill {
            name: format!("intents-{draw}"),
            instructions: format!(
                "Classify the bank customer's message. Reply with only its intent, one of: {}",
                intents.join(", ")
            ),
            output: Some(Constraint::Labels(intents)),
            max_output_tokens: Some(32),
            ..Skill::default()
        };
        Ok(Self::new(skill, train, test, rows))
    }

    /// Extraction, whose answers are an open set: the city in a record that has lost its separators.
    pub(crate) fn cities(data: &Path, seed: u64, rows: usize) -> Result<Self> {
        let path = data.join("tables").join("airports.csv");
        let mut train =
            short_cases(&path, |row| (format!("{} {} {}", &row[1], &row[2], &row[3]), &row[2]), seed)?;
        train.retain(|case| case.expected.as_deref().is_some_and(|city| city != "NA"));
        let test = train.split_off(train.len().min(400));
        let skill = Skill {
            name: "cities".into(),
            instructions: "The input is an airport's name, city and state. Reply with only the city.".into(),
            max_output_tokens: Some(8),
            ..Skill::default()
        };
        Ok(Self::new(skill, train, test, rows))
    }

    pub(crate) fn noise() -> Result<Self> {
        let train = (0..400).map(|n| Case::new(&n.to_string(), Some("right"))).collect::<Result<_, _>>()?;
        let skill = Skill { name: "noise".into(), instructions: "Answer.".into(), ..Skill::default() };
        Ok(Self { skill, train, test: Vec::new() })
    }

    pub(crate) fn side(&self, split: Split) -> impl Iterator<Item = &Case> {
        self.train.iter().filter(move |case| case.split() == split)
    }

    /// The percentage of test rows whose nearest search case has their answer. No model is used.
    pub(crate) fn bm25(&self) -> f64 {
        let example = |case: &Case| Example {
            input: case.input.clone(),
            output: case.expected.clone().unwrap_or_default(),
        };
        let pool: Vec<Example> = self.side(Split::Search).map(example).collect();
        let index = Index::new(&pool);
        let nearest =
            |case: &Case| index.rank(&case.input.text).first().map(|&best| pool[best].output.clone());
        100.0 * self.test.iter().filter(|case| nearest(case) == case.expected).count() as f64
            / self.test.len() as f64
    }
}
