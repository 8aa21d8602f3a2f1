//! A colony with one skill, `sort`, whose cases ask for the colour of a fruit.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use hivewright_colony::evolution::OnPass;
use hivewright_colony::meta::{self, Extent, Strategy};
use hivewright_colony::queen::Report;
use hivewright_colony::{Colony, Error, ModelConfig, Models, TaskRequest, Toolbox};
use hivewright_core::agent::ToolCalls;
use hivewright_core::case::{Case, Split};
use hivewright_core::chat::{Reply, Request, Speaker, Usage};
pub(crate) use hivewright_core::lifecycle::Expected;
use hivewright_core::skill::Skill;
use hivewright_core::task::Task;
use hivewright_core::{CandidateId, Digest, Invalid};
use hivewright_model::{Client, ClientOptions, Fault, Model, ModelError, Price};
use hivewright_store::{Actor, Store, Version};
use hivewright_tools::SandboxOptions;
use serde_json::json;

pub(crate) const FRUITS: [(&str, &str); 4] =
    [("cherry", "red"), ("lime", "green"), ("banana", "yellow"), ("plum", "purple")];

pub(crate) type Answer = Result<String, ModelError>;
type Script = Box<dyn FnMut(&Request) -> Answer + Send>;

pub(crate) struct Scripted {
    script: Mutex<Script>,
    /// The requests that were answered.
    answered: Mutex<Vec<Request>>,
    answers_at_once: AtomicBool,
}

#[async_trait]
impl Model for Scripted {
    fn answers_at_once(&self) -> bool {
        self.answers_at_once.load(Ordering::Relaxed)
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let text = (self.script.lock().unwrap())(request)?;
        self.answered.lock().unwrap().push(request.clone());
        let input_tokens = request.messages.iter().map(|message| message.content.len() as u64).sum();
        let usage = Usage { input_tokens, output_tokens: 2, ..Usage::default() };
        Ok(Reply { truncated: text.ends_with('…'), text, usage, latency_ms: 100, ..Reply::default() })
    }
}

pub(crate) struct Hive {
    pub(crate) colony: Colony,
    model: Arc<Scripted>,
    _folder: tempfile::TempDir,
}

pub(crate) fn skill(instructions: &str) -> Skill {
    Skill { name: "sort".into(), instructions: instructions.into(), ..Skill::default() }
}

pub(crate) fn person() -> Actor {
    Actor::Person("tester".into())
}

pub(crate) fn system(request: &Request) -> &str {
    &request.messages[0].content
}

pub(crate) fn input(request: &Request) -> &str {
    &request.messages.last().unwrap().content
}

pub(crate) fn number(request: &Request) -> usize {
    input(request).rsplit('#').next().unwrap().trim_end_matches(';').parse().unwrap()
}

pub(crate) fn right(request: &Request) -> Answer {
    Ok(FRUITS[number(request) % 4].1.into())
}

pub(crate) fn wrong() -> Answer {
    Ok("red or green".into())
}

pub(crate) fn fault(fault: Fault) -> Answer {
    Err(ModelError::new(fault, "scripted fault"))
}

pub(crate) fn is_reflection(request: &Request) -> bool {
    system(request).starts_with("You improve the instructions")
}

pub(crate) fn reflection(edits: serde_json::Value, lessons: serde_json::Value) -> Answer {
    let cause = "unclear_instructions";
    Ok(json!({ "explanation": "Vague.", "root_cause": cause, "confidence_percent": 70, "edits": edits, "lessons": lessons }).to_string())
}

/// The bundled strategy, with passages of its files replaced.
pub(crate) fn edited(edits: &[(&str, &str)]) -> Result<Strategy, Invalid> {
    let mut texts = Strategy::default().texts();
    for (find, replace) in edits {
        let text = texts.iter_mut().find(|text| text.contains(find)).expect(find);
        *text = text.replacen(find, replace, 1);
    }
    Strategy::parse(texts.each_ref().map(String::as_str))
}

/// Edits help with limes and lessons with bananas, so each makes up for the other. Nothing helps with plums.
pub(crate) fn needs_both(request: &Request) -> Answer {
    if input(request).ends_with("\"critique\".\n") {
        return Ok(json!({ "critique": format!("Look again at {}.", input(request).len()) }).to_string());
    }
    if is_reflection(request) {
        let mark = Digest::of(input(request));
        let edits = json!([{ "find": "", "replace": format!("Use magic {}.", mark.short()) }]);
        return reflection(edits, json!([{ "kind": "approach", "text": format!("Peel {}.", mark.short()) }]));
    }
    let needs = ["", "magic", "Peel", "nothing helps"][number(request) % 4];
    if system(request).contains(needs) { right(request) } else { Ok("red".into()) }
}

/// Right where the instructions say `magic`, and otherwise on one case in four.
pub(crate) fn needs_magic(request: &Request) -> Answer {
    if system(request).contains("magic") { right(request) } else { Ok("red".into()) }
}

/// A model that cannot reflect, and repeats the answer of the last example it is shown.
pub(crate) fn copies_examples(request: &Request) -> Answer {
    let example = request.messages.iter().rfind(|message| message.role == Speaker::Assistant);
    Ok(example.map_or("red".into(), |example| example.content.clone()))
}

impl Hive {
    pub(crate) async fn new(cases: usize, script: impl FnMut(&Request) -> Answer + Send + 'static) -> Self {
        Self::with_skill(skill("Name the colour."), cases, script).await
    }

    pub(crate) async fn with_skill(
        skill: Skill,
        cases: usize,
        script: impl FnMut(&Request) -> Answer + Send + 'static,
    ) -> Self {
        Self::with_reply_limit(100, skill, cases, script).await
    }

    pub(crate) async fn with_reply_limit(
        worker_tokens: u32,
        skill: Skill,
        cases: usize,
        script: impl FnMut(&Request) -> Answer + Send + 'static,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let model = Arc::new(Scripted {
            script: Mutex::new(Box::new(script)),
            answered: Mutex::default(),
            answers_at_once: false.into(),
        });
        let price = Price { input: 1.0, output: 10.0, ..Price::default() };
        let client = Client::new(
            "openai/scripted".parse().unwrap(),
            model.clone(),
            ClientOptions { price, concurrency: 4, retries: 0 },
        );
        let model_config = ModelConfig {
            client: Arc::new(client),
            max_output_tokens: 100,
            context_tokens: 8000,
            tool_calls: ToolCalls::Schema,
            is_priced: true,
            media: Default::default(),
        };
        let colony = Colony::new(
            Store::sqlite(&folder.path().join("state.db")).await.unwrap(),
            Models {
                worker: ModelConfig { max_output_tokens: worker_tokens, ..model_config.clone() },
                ..Models::all(model_config)
            },
            Toolbox::new(folder.path().join("work"), SandboxOptions::default(), Default::default()),
        );
        colony.store().add_skill(&skill, &[], &person()).await.unwrap();
        let mut hive = Self { colony, model, _folder: folder };
        // Few scripts can write them.
        hive.forbid("rules");
        hive.import(cases).await;
        hive
    }

    pub(crate) fn set_answers_at_once(&self, answers_at_once: bool) {
        self.model.answers_at_once.store(answers_at_once, Ordering::Relaxed);
    }

    pub(crate) async fn run(&self, goal: &str) -> Task {
        let mut order = TaskRequest { skill: Some("sort".into()), ..TaskRequest::default() };
        order.brief.input.text = goal.into();
        self.colony.run(order).await.unwrap()
    }

    pub(crate) async fn evolve(&self, skill: &str) -> Result<Report, Error> {
        Ok(self.colony.evolution().round(skill, OnPass::Report).await?.report)
    }

    pub(crate) async fn promote(
        &self,
        id: &CandidateId,
        override_reason: Option<&str>,
    ) -> Result<Version, Error> {
        self.colony.queen().promote(id, override_reason, Expected::default(), &person()).await
    }

    pub(crate) async fn import(&self, count: usize) {
        let case = |n: usize| {
            Case::new(&format!("a ripe {} #{n};", FRUITS[n % 4].0), Some(FRUITS[n % 4].1)).unwrap()
        };
        self.colony
            .store()
            .import_cases("sort", &Vec::from_iter((0..count).map(case)), &person(), "fruit")
            .await
            .unwrap();
    }

    pub(crate) async fn cases(&self, split: Split) -> Vec<Case> {
        self.colony.store().cases("sort", Some(split)).await.unwrap()
    }

    pub(crate) async fn propose(&self, skill: Skill) -> CandidateId {
        let base = self.colony.store().live_version("sort").await.unwrap();
        self.colony.store().propose(&base, &skill, &[], None, &person()).await.unwrap().id
    }

    /// Makes an [`edited`] strategy live, as a person can.
    pub(crate) async fn adopt(&self, edits: &[(&str, &str)]) {
        let store = self.colony.store();
        let settings = &self.colony.settings().meta;
        let new = edited(edits).unwrap();
        let proposed = meta::propose(store, settings, &new, Extent::Whole, "test", &person()).await.unwrap();
        store.override_strategy(proposed.version, "test", Expected::default(), &person()).await.unwrap();
    }

    pub(crate) fn forbid(&mut self, action: &str) {
        self.colony.settings_mut().meta.forbidden.push(action.to_owned().try_into().unwrap());
    }

    pub(crate) fn with_rules(mut self) -> Self {
        self.colony.settings_mut().meta.forbidden.clear();
        self
    }

    pub(crate) fn rescript(&self, script: impl FnMut(&Request) -> Answer + Send + 'static) {
        *self.model.script.lock().unwrap() = Box::new(script);
    }

    pub(crate) fn answered(&self) -> Vec<Request> {
        self.model.answered.lock().unwrap().clone()
    }
}
