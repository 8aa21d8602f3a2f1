//! Stops a reply that has grown too long to be right. On a CPU, such replies would take most of a search's time.

use hivewright_core::case::Case;
use hivewright_core::chat::{Reply, Request};
use hivewright_core::grader::Grader;
use hivewright_core::skill::Skill;

use super::job::Job;
use super::step_log::StepLog;
use crate::{ModelConfig, Result};

/// For spacing and punctuation around a right answer, and so that Worm sees how a wrong one begins.
const SPARE_TOKENS: usize = 16;

/// The tokens past which no reply to `case` can be right, where that is known. A token is at least a byte.
pub(super) fn hopeless_after(case: &Case, version: &Skill, reference: &Skill) -> Option<u32> {
    let is_one_reply =
        |skill: &Skill| skill.allowed_tools.is_empty() && !skill.has_checks() && !skill.work.judge;
    let mut graders = reference.grader.iter().chain(&case.graders);
    let is_known = graders.all(|each| matches!(each.grader, Grader::Equality {}))
        && is_one_reply(version)
        && is_one_reply(reference)
        && !case.requirements.can_grade();
    let longest = case.answers().into_iter().map(str::len).max().filter(|_| is_known)?;
    u32::try_from(longest + SPARE_TOKENS).ok()
}

impl Job<'_> {
    /// A reply that is stopped here is graded by its beginning, as the wrong answer that it is.
    pub(super) async fn call_without_rambling(
        &self,
        log: &mut StepLog<'_>,
        model: &ModelConfig,
        request: &Request,
    ) -> Result<std::result::Result<Reply, String>> {
        let is_free_text = request.constraint.is_none() && request.tools.is_empty();
        let applies = |limit: &u32| {
            *limit < request.max_output_tokens && is_free_text && model.client.answers_at_once()
        };
        let Some(max_output_tokens) = self.hopeless_after.filter(applies) else {
            return log.call_model(model, request).await;
        };
        let brief = Box::new(Request { max_output_tokens, ..request.clone() });
        Ok(log.call_model(model, &brief).await?.map(|reply| Reply { truncated: false, ..reply }))
    }
}
