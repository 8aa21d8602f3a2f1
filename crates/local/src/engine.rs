//! Generating one reply.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use anyhow::{Result, ensure};
use hivewright_core::chat::{Reply, Request, Usage};
use hivewright_model::{Fault, ModelError};
use llguidance::Matcher;

use crate::config::Config;
use crate::files::ModelFiles;
use crate::llama::Llama;
use crate::prefix::{PrefixCache, Slot};
use crate::vocabulary::Vocabulary;

/// Tokens read in one pass: a multiple of the kernel's six, and few enough for activations to stay in the cache.
const BATCH: usize = 66;

pub(crate) struct Engine {
    config: Config,
    llama: Llama,
    vocabulary: Vocabulary,
    cache: PrefixCache,
}

/// A reply in the making.
struct Draft {
    /// The prompt, then what has been written.
    tokens: Vec<u32>,
    /// The length at which `tokens` is cut off.
    limit: usize,
    matcher: Option<Matcher>,
    temperature: f32,
    rng: fastrand::Rng,
}

impl Engine {
    pub(crate) fn load(files: &ModelFiles) -> Result<Self> {
        let (llama, vocabulary) =
            rayon::join(|| Llama::load(&files.config, &files.weights), || Vocabulary::load(files));
        Ok(Self {
            config: files.config.clone(),
            llama: llama?,
            vocabulary: vocabulary?,
            cache: PrefixCache::default(),
        })
    }

    /// Failures that are the request's own are [`ModelError`]s.
    pub(crate) fn generate(
        &mut self,
        request: &Request,
        cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Result<Reply> {
        let started = Instant::now();
        let mut draft = self.begin(request)?;
        let prompt = draft.tokens.len();
        // The prompt's last token is always read anew, for the logits that follow it.
        let mut slot = self.cache.take(&draft.tokens[..prompt - 1], &self.config);
        let cached = slot.len();
        let finished = self.write(&mut draft, &mut slot, cancelled);
        self.cache.put_back(slot);
        let truncated = !finished? || draft.tokens.len() > draft.limit;
        let written = &draft.tokens[prompt..draft.tokens.len().min(draft.limit)];
        Ok(Reply {
            text: self.vocabulary.decode(written),
            usage: Usage {
                input_tokens: prompt as u64,
                cached_input_tokens: cached as u64,
                cache_write_tokens: 0,
                output_tokens: written.len() as u64,
            },
            truncated,
            latency_ms: started.elapsed().as_millis() as u64,
            ..Reply::default()
        })
    }

    fn begin(&self, request: &Request) -> Result<Draft> {
        let refusal = |message: String| ModelError::new(Fault::Prompt, message);
        let tokens = self.vocabulary.encode(&request.messages)?;
        let length = tokens.len();
        let context = self.config.context();
        ensure!(
            (1..context).contains(&length),
            refusal(format!(
                "the prompt has {length} tokens, and the built-in model has room for {context} with its reply; \
                 shorten the prompt, or use a model with a longer context"
            ))
        );
        let matcher =
            request.constraint.as_ref().map(|constraint| self.vocabulary.matcher(constraint)).transpose();
        let matcher = matcher
            .map_err(|error| refusal(format!("the built-in model cannot follow this constraint: {error}")))?;
        // The same request gives the same reply, also when it is sampled.
        let mut seed = DefaultHasher::new();
        tokens.hash(&mut seed);
        Ok(Draft {
            tokens,
            limit: context.min(length + request.max_output_tokens as usize),
            matcher,
            temperature: request.temperature,
            rng: fastrand::Rng::with_seed(seed.finish()),
        })
    }

    /// Writes until the reply is finished (true) or out of room (false). The model runs only where there is a
    /// choice: tokens that the constraint forces are read later in one batch, or never if they end the reply.
    fn write(
        &self,
        draft: &mut Draft,
        slot: &mut Slot,
        cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Result<bool> {
        loop {
            let mut allowed = None;
            if let Some(matcher) = &mut draft.matcher {
                if !matcher.is_stopped() {
                    draft.tokens.extend(matcher.consume_ff_tokens());
                }
                if let Some(error) = matcher.get_error() {
                    return Err(
                        ModelError::new(Fault::Prompt, format!("the constraint failed: {error}")).into()
                    );
                }
                if matcher.is_stopped() {
                    return Ok(true);
                }
                allowed = Some(matcher.compute_mask_or_eos()?);
            }
            if draft.tokens.len() >= draft.limit {
                return Ok(false);
            }
            let mut logits = Vec::new();
            for batch in draft.tokens[slot.len()..].chunks(BATCH) {
                ensure!(!cancelled(), "the request was cancelled");
                logits = self.llama.read(batch, slot)?;
            }
            let choices = (0..)
                .zip(logits)
                .filter(|(token, _)| allowed.as_ref().is_none_or(|set| set.is_allowed(*token)));
            let token = draft.pick(choices);
            let Some(token) = token.filter(|&token| !self.vocabulary.is_end(token)) else { return Ok(true) };
            draft.tokens.push(token);
            if let Some(matcher) = &mut draft.matcher {
                matcher.consume_token(token)?;
            }
        }
    }
}

impl Draft {
    /// The largest logit after Gumbel noise is a sample from the softmax at that temperature.
    fn pick(&mut self, choices: impl Iterator<Item = (u32, f32)>) -> Option<u32> {
        let mut noise =
            || if self.temperature > 0.0 { -self.temperature * (-self.rng.f32().ln()).ln() } else { 0.0 };
        choices
            .map(|(token, logit)| (token, logit + noise()))
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(token, _)| token)
    }
}
