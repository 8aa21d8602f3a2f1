//! The optimisers, each driven through the same model.

use std::io::{BufRead, BufReader, Write};
use std::num::NonZeroU8;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use hivewright_colony::evolution::{OnPass, Series, SeriesRound};
use hivewright_colony::{Colony, ModelConfig, Models, Runnable, Toolbox};
use hivewright_core::Score;
use hivewright_core::case::{Case, Split};
use hivewright_core::chat::{Message, Request, Speaker};
use hivewright_core::retrieval::OwnExample;
use hivewright_core::skill::Skill;
use hivewright_core::text::normalise;
use hivewright_model::{Client, ClientOptions, Model, Price};
use hivewright_store::{Actor, Store};
use serde_json::{Value, json};

use crate::tasks::Task;

/// GEPA's default is 3, with which a slow model spends most of its time writing reflections.
const MINIBATCH: usize = 8;
/// GEPA runs every accepted prompt on all validation cases, so there is one of those for this many calls.
const CALLS_A_VALIDATION_CASE: u64 = 10;
/// A revision of the strategy is longer than a reflection, and is of no use when it is cut off.
const REFLECTIONS_A_REVISION: u32 = 3;

/// What the arms have in common.
pub(crate) struct Ground<'a> {
    pub(crate) model: Arc<dyn Model>,
    pub(crate) reflection_tokens: u32,
    pub(crate) rounds: u64,
    pub(crate) python: &'a Path,
}

/// An installation of Hivewright, which keeps its strategy and insights from one task to the next.
pub(crate) struct Hive {
    pub(crate) colony: Colony,
    rounds: u64,
    _folder: tempfile::TempDir,
}

/// What an optimiser would ship, and the calls that it made.
pub(crate) struct Optimised {
    pub(crate) skill: Skill,
    pub(crate) calls: u64,
}

impl Ground<'_> {
    fn model_config(&self) -> Result<ModelConfig> {
        let options = ClientOptions { price: Price::default(), concurrency: 1, retries: 0 };
        Ok(ModelConfig {
            client: Arc::new(Client::new("openai-compatible/shared".parse()?, self.model.clone(), options)),
            max_output_tokens: self.reflection_tokens,
            context_tokens: 4096,
            tool_calls: Default::default(),
            is_priced: true,
            media: Default::default(),
        })
    }

    /// A self-revising one studies its record after every round. With the usual bar and patience, so short a course
    /// would end before Meta acted.
    pub(crate) async fn hive(&self, revises: bool) -> Result<Hive> {
        let model = self.model_config()?;
        let meta = ModelConfig {
            max_output_tokens: self.reflection_tokens * REFLECTIONS_A_REVISION,
            ..model.clone()
        };
        let folder = tempfile::tempdir()?;
        let toolbox = Toolbox::new(folder.path().join("work"), Default::default(), Default::default());
        let mut colony = Colony::new(
            Store::sqlite(&folder.path().join("state.db")).await?,
            Models { meta, ..Models::all(model) },
            toolbox,
        );
        let meta = &mut colony.settings_mut().meta;
        meta.enabled = revises;
        meta.effectiveness_bar = Score::ONE;
        meta.approve_scripts = false;
        [meta.patience, meta.bouts, meta.bout_rounds] = [NonZeroU8::MIN; 3];
        Ok(Hive { colony, rounds: self.rounds, _folder: folder })
    }

    async fn answer(&self, version: &Runnable, case: &Case) -> Result<(String, bool)> {
        let reply = self
            .model
            .complete(
                &version.request(&case.input, "", OwnExample::Withheld(&Default::default()), None).await?,
            )
            .await?;
        let is_right =
            !reply.truncated && Some(normalise(&reply.text)) == case.expected.as_deref().map(normalise);
        Ok((reply.text, is_right))
    }

    /// The percentage of the task's test rows that `skill` gets right.
    pub(crate) async fn score(&self, task: &Task, skill: &Skill) -> Result<f64> {
        let version = Runnable::on_model(skill.clone(), self.model_config()?);
        let mut right = 0;
        for case in &task.test {
            right += u32::from(self.answer(&version, case).await?.1);
        }
        Ok(100.0 * f64::from(right) / task.test.len() as f64)
    }

    /// GEPA's best prompt, and the points of gain that it reports for it.
    pub(crate) async fn gepa(&self, task: &Task, calls: u64, seed: u64) -> Result<(Optimised, f64)> {
        let mut command = Command::new(self.python);
        command
            .args(["-c", include_str!("../../../run_gepa.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("cannot start {}", self.python.display()))?;
        let (mut to, from) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let train = Vec::from_iter(task.side(Split::Search));
        let validation =
            Vec::from_iter(task.side(Split::HeldOut).take((calls / CALLS_A_VALIDATION_CASE) as usize));
        let job = json!({
            "instructions": task.skill.instructions, "train": train, "validation": validation,
            "minibatch": MINIBATCH, "calls": calls, "seed": seed,
        });
        writeln!(to, "{job}")?;
        let with = |instructions: &str| Skill { instructions: instructions.to_owned(), ..task.skill.clone() };
        for line in BufReader::new(from).lines() {
            let said: Value = serde_json::from_str(&line?)?;
            if let (Some(best), Some(calls), Some(gain)) =
                (said["best"].as_str(), said["calls"].as_u64(), said["reported_gain"].as_f64())
            {
                child.wait()?;
                return Ok((Optimised { skill: with(best), calls }, 100.0 * gain));
            }
            let (text, right) = match said["reflect"].as_str() {
                Some(prompt) => {
                    let messages = vec![Message::new(Speaker::User, prompt)];
                    let request = Request {
                        messages,
                        max_output_tokens: self.reflection_tokens,
                        temperature: 0.7,
                        ..Request::default()
                    };
                    (self.model.complete(&request).await?.text, false)
                }
                None => {
                    let case = task
                        .train
                        .iter()
                        .find(|case| said["input"] == case.input.text)
                        .context("unknown case")?;
                    let skill = with(said["instructions"].as_str().context("no instructions")?);
                    self.answer(&Runnable::on_model(skill, self.model_config()?), case).await?
                }
            };
            writeln!(to, "{}", json!({ "text": text, "right": right }))?;
        }
        bail!("GEPA ended with {}; install bench/gepa-requirements.txt for --python", child.wait()?)
    }
}

impl Hive {
    /// What `evolve --rounds N --max-calls CALLS --promote` leaves live.
    pub(crate) async fn evolve(&self, task: &Task, calls: u64) -> Result<(Optimised, Vec<SeriesRound>)> {
        let person = Actor::Person("benchmark".into());
        let name = &task.skill.name;
        let store = self.colony.store().clone();
        store.add_skill(&task.skill, &[], &person).await?;
        store.import_cases(name, &task.train, &person, "the benchmark").await?;
        let series = Series { rounds: self.rounds, calls: Some(calls), on_pass: OnPass::Promote(&person) };
        let rounds = self.colony.evolution().series(name, series, |_| {}).await?;
        let skill = store.skill(&store.live_version(name).await?.digest).await?;
        Ok((Optimised { skill, calls: rounds.last().map_or(0, |round| round.spent_so_far.calls) }, rounds))
    }
}
