//! A version that is ready to answer. Tasks, evaluations, replays and the gateway all ask one of these.

use std::collections::HashMap;
use std::sync::Arc;

use hivewright_core::brief::Requirements;
use hivewright_core::budget::Usd;
use hivewright_core::chat::Request;
use hivewright_core::input::Input;
use hivewright_core::judge;
use hivewright_core::retrieval::{Index, OwnExample};
use hivewright_core::skill::Skill;
use hivewright_core::student::Student;
use hivewright_core::{Digest, Invalid};
use hivewright_store::Store;
use hivewright_student::{Weights, Wording};
use tokio::sync::OnceCell;

use crate::blocking::on_thread;
use crate::encoders::Vector;
use crate::encoding::Encoding;
use crate::{ModelConfig, Models, Result};

const MOST_WARNINGS: usize = 5;

/// It decides which examples are shown, how the request is laid out, which model gets it, and which checks run.
pub struct Runnable {
    skill: Arc<Skill>,
    /// A version whose model cannot be set up here can still be read, and fails when it is asked.
    model: std::result::Result<ModelConfig, Invalid>,
    index: OnceCell<Index>,
    /// Of the pool's examples, where they are found by embeddings.
    vectors: OnceCell<(Wording, Vec<Vector>)>,
    weights: OnceCell<Arc<Weights>>,
    /// The names in its instructions.
    variables: Vec<String>,
    /// That it has scripts or references which it may not use.
    pub(crate) access_warning: Option<String>,
    /// The content of its attachments, where that is kept in memory.
    files: OnceCell<HashMap<Digest, Vec<u8>>>,
}

impl Runnable {
    /// On the model that the skill names, or else the Worker's.
    pub(crate) fn new(skill: Skill, models: &Models) -> Self {
        Self::with(models.for_skill(&skill), skill)
    }

    pub(crate) fn on_model(skill: Skill, model: ModelConfig) -> Self {
        Self::with(Ok(model), skill)
    }

    fn with(model: std::result::Result<ModelConfig, Invalid>, skill: Skill) -> Self {
        let variables = skill.variables().into_iter().map(str::to_owned).collect();
        Self {
            model,
            access_warning: skill.access_warning(),
            skill: Arc::new(skill),
            index: OnceCell::new(),
            vectors: OnceCell::new(),
            weights: OnceCell::new(),
            variables,
            files: OnceCell::new(),
        }
    }

    pub fn skill(&self) -> &Skill {
        &self.skill
    }

    pub(crate) fn model(&self) -> Result<&ModelConfig> {
        Ok(self.model.as_ref().map_err(Invalid::clone)?)
    }

    /// What the model is sent for `input`. `addition` follows the user's last message. Examples are found by their
    /// words, unless the pool's [`Self::closeness`] is given.
    pub async fn request(
        &self,
        input: &Input,
        addition: &str,
        own: OwnExample<'_>,
        closeness: Option<&[f32]>,
    ) -> Result<Request> {
        let max_output_tokens = self.model()?.max_output_tokens;
        if self.skill.work.judge {
            return Ok(judge::rubric::request(&self.skill, input, max_output_tokens));
        }
        let examples = self.index().await?.examples(&self.skill, input, own, closeness);
        let mut request = self.skill.lay_out(&examples, input, addition, max_output_tokens)?;
        // It is kept for as long as the model takes.
        request.messages.shrink_to_fit();
        Ok(request)
    }

    /// The encoder by which its examples are found, if they are by one.
    pub(crate) fn pool_encoder(&self) -> Option<&str> {
        self.skill.nearest.as_ref()?.encoder.as_deref()
    }

    /// The cosine of `input` with each example of the pool, and what that cost.
    pub(crate) async fn closeness(
        &self,
        encoding: Encoding<'_>,
        encoder: &str,
        input: &Input,
    ) -> Result<(Vec<f32>, Usd)> {
        let (wording, pool) = self.vectors(encoding, encoder).await?;
        let is_lone = self.index().await?.takes_last_message(input);
        let text = if is_lone { wording.text(&input.text.as_str().into()) } else { wording.text(input) };
        let (own, cost) = encoding.one(encoder, text).await?;
        let cosine = |example: &Vector| example.iter().zip(&own).map(|(a, b)| a * b).sum();
        Ok((pool.iter().map(cosine).collect(), cost))
    }

    async fn vectors(&self, encoding: Encoding<'_>, encoder: &str) -> Result<&(Wording, Vec<Vector>)> {
        let encode = async || {
            let inputs = Vec::from_iter(self.skill.pool().iter().map(|example| &example.input));
            let wording = Wording::of(&inputs);
            let texts = Vec::from_iter(inputs.iter().map(|input| wording.text(input)));
            Ok((wording, encoding.all(encoder, &texts, &()).await?))
        };
        self.vectors.get_or_try_init(encode).await
    }

    /// Those of its `student`.
    pub(crate) async fn weights(&self, store: &Store, student: &Student) -> Result<Arc<Weights>> {
        let read = async || -> Result<_> {
            let bytes = store.blob(&student.weights).await?;
            Ok(Arc::new(on_thread(move || Weights::read(&bytes)).await??))
        };
        self.weights.get_or_try_init(read).await.cloned()
    }

    /// Loads what its student and its pool need, so that no request waits for that, and an outage finds it here.
    pub(crate) async fn warm_up(&self, store: &Store, encoding: Encoding<'_>) -> Result<()> {
        if let Some(student) = &self.skill.student {
            self.weights(store, student).await?;
            encoding.warm_up(&student.encoder).await?;
        }
        if let Some(encoder) = self.pool_encoder() {
            self.vectors(encoding, encoder).await?;
        }
        Ok(())
    }

    /// Says which variables `input` leaves unfilled, and which of its values have no place, after any warning of access.
    pub(crate) fn warnings(&self, input: &Input) -> Vec<String> {
        if self.skill.work.judge {
            return Vec::new();
        }
        let skill = &self.skill.name;
        let unfilled = self.variables.iter().filter(|name| !input.variables.contains_key(*name));
        let unused = input.variables.keys().filter(|name| !self.variables.contains(name));
        let unfilled = unfilled
            .map(|name| format!("nothing fills the variable {name:?} of {skill}, so it stays as written"));
        (self.access_warning.clone().into_iter())
            .chain(unfilled)
            .chain(unused.map(|name| format!("{skill} has no variable {name:?}")))
            .take(MOST_WARNINGS)
            .collect()
    }

    /// The commands that a result must pass: those that came with the input, or else the skill's.
    pub(crate) fn checks<'a>(&'a self, requirements: &'a Requirements) -> &'a [String] {
        if requirements.checks.is_empty() { &self.skill.work.checks } else { &requirements.checks }
    }

    /// Keeps in memory the files that its checks may need, if the gateway answers with it and so may lack the store.
    pub(crate) async fn keep_files(&self, store: &Store) -> Result<()> {
        if !self.skill.has_checks() || !self.skill.allowed_tools.is_empty() {
            return Ok(());
        }
        let read = async || {
            let mut files = HashMap::new();
            for file in self.skill.attachments.values() {
                files.insert(file.digest.clone(), store.blob(&file.digest).await?);
            }
            Ok(files)
        };
        self.files.get_or_try_init(read).await.map(drop)
    }

    pub(crate) fn kept_file(&self, digest: &Digest) -> Option<&[u8]> {
        Some(self.files.get()?.get(digest)?)
    }

    /// A full pool takes long enough to index that it would hold up other requests, so that gets a thread.
    async fn index(&self) -> Result<&Index> {
        let build = || async {
            if self.skill.pool().is_empty() {
                return Ok(Index::new(&[]));
            }
            let skill = self.skill.clone();
            on_thread(move || Index::new(skill.pool())).await
        };
        self.index.get_or_try_init(build).await
    }
}
