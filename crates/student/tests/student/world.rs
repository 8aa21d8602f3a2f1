//! Inputs that lie around one point for each topic.

use hivewright_core::case::Case;
use hivewright_core::skill::Skill;
use hivewright_student::{Answers, Attempt, Fit, Guess, Training};

pub(crate) const DIMENSIONS: usize = 16;
pub(crate) const TOPICS: usize = 4;

pub(crate) struct Row {
    pub(crate) case: Case,
    pub(crate) vector: Vec<f32>,
}

pub(crate) struct World {
    random: fastrand::Rng,
    /// How far inputs lie from their topic, and so how much topics overlap.
    spread: f32,
}

impl World {
    pub(crate) fn new(seed: u64, spread: f32) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), spread }
    }

    fn vector(&mut self, topic: usize) -> Vec<f32> {
        let mut noise = || (self.random.f32() + self.random.f32() + self.random.f32() - 1.5) * self.spread;
        let vector = Vec::from_iter((0..DIMENSIONS).map(|axis| f32::from(axis == topic) + noise()));
        let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
        vector.into_iter().map(|value| value / length).collect()
    }

    /// Its text says nothing.
    pub(crate) fn row(&mut self, topic: usize, answer: &str) -> Row {
        let input = format!("{:x}", self.random.u64(..)).into();
        Row {
            case: Case { input, expected: Some(answer.into()), ..Case::default() },
            vector: self.vector(topic),
        }
    }

    pub(crate) fn rows(&mut self, count: usize) -> Vec<Row> {
        let row = |_| {
            let topic = self.random.usize(..TOPICS);
            self.row(topic, &format!("topic {topic}"))
        };
        (0..count).map(row).collect()
    }

    pub(crate) fn fit(&mut self, rows: &[Row]) -> Fit {
        let labels = Vec::from_iter(rows.iter().filter_map(|row| row.case.expected.as_deref()));
        let answers = Answers::of(&Skill::default(), &labels).unwrap();
        let training = Training::new(answers, rows.iter().map(|row| &row.case), DIMENSIONS).unwrap();
        let vector = |text: &String| &rows.iter().find(|row| row.case.input.text == *text).unwrap().vector;
        let vectors = Vec::from_iter(training.texts().iter().map(vector));
        let unrelated = Vec::from_iter((0..40).map(|n| self.vector(TOPICS + n % (DIMENSIONS - TOPICS))));
        training.fit(&vectors, &unrelated).unwrap()
    }
}

pub(crate) fn guesses(fit: &Fit, rows: &[Row]) -> Vec<Guess> {
    let texts = Vec::from_iter(rows.iter().map(|row| fit.weights.text(&row.case.input).unwrap()));
    fit.weights.guess(&texts, &Vec::from_iter(rows.iter().map(|row| &row.vector))).unwrap()
}

/// At rows that it was fitted on, they are out of fold.
pub(crate) fn attempts(fit: &Fit, rows: &[Row]) -> Vec<Attempt> {
    let attempt = |(row, guess): (&Row, Guess)| {
        let guess = fit.weights.out_of_fold(&row.case.input).unwrap_or(guess);
        Attempt::new(fit.weights.answers(), &row.case, Some(guess), false)
    };
    rows.iter().zip(guesses(fit, rows)).map(attempt).collect()
}
