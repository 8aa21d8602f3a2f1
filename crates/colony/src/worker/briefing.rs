//! What a Worker is told at the start of its work.

use hivewright_core::brief::{Criterion, CriterionKind};
use hivewright_core::chat::{Request, ToolCall};
use hivewright_core::invalid;
use hivewright_core::plan::Step;
use hivewright_core::retrieval::OwnExample;
use hivewright_core::text::{clip, clip_middle};

use hivewright_core::toolkit::{Snapshot, is_written};

use super::job::{Draft, Job, Mode};
use crate::Result;
use crate::toolbox::SKILL_FOLDER;

/// A repair that is asked for in the same words would otherwise fail in the same way.
const REPAIR_TEMPERATURE: f32 = 0.5;

pub(super) enum Assignment<'a> {
    Whole,
    Step(&'a Step),
    Repair(Vec<&'a Criterion>),
}

pub(crate) fn section(heading: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: String = items.into_iter().map(|item| format!("\n- {}", item.as_ref())).collect();
    if items.is_empty() { items } else { format!("\n\n{heading}:{items}") }
}

impl Job<'_> {
    /// All that is asked of the result, apart from checks.
    pub(super) fn acceptance(&self) -> String {
        let acceptance = &self.requirements.acceptance;
        let minimums = acceptance.minimums.iter().map(|(name, least)| format!("{name} of at least {least}"));
        section("Must have", acceptance.must_have.iter().cloned().chain(minimums))
            + &section("Nice to have", &acceptance.nice_to_have)
    }

    /// The version's request, with what this piece of work needs after the user's message. For a plain input and a skill
    /// with no tools, that is nothing.
    pub(super) async fn opening(
        &self,
        assignment: &Assignment<'_>,
        draft: &Draft,
        has_tools: bool,
    ) -> Result<Request> {
        let mut text = self.acceptance();
        let room = self.version.model()?.context_tokens.min(12_000);
        let has_workspace = !self.version.skill().allowed_tools.is_empty();
        if has_workspace && !draft.files.is_empty() {
            text += &format!("\n\nFiles in your folder:{}", self.show(&draft.files, room).await?);
        } else {
            text += &self.whole_inputs().await?;
        }
        if has_tools {
            let checks = self.version.checks(self.requirements);
            text += &section("These commands must succeed", checks);
            let own = self.version.skill().attachments.keys().map(|path| format!("{SKILL_FOLDER}{path}"));
            text += &section(
                "The skill's own files",
                own.filter(|path| !checks.concat().contains(path)).take(30),
            );
        }
        match assignment {
            Assignment::Whole => {}
            Assignment::Step(step) => {
                text += &section(
                    "Already done",
                    draft.finished.iter().map(|(goal, answer)| format!("{goal}: {}", clip(answer, room / 4))),
                );
                text += &format!(
                    "\n\nNow do only this step: {}{}",
                    step.goal,
                    section("It must write", &step.outputs)
                );
            }
            Assignment::Repair(unmet) => {
                let earlier = draft.work.output.as_ref().filter(|_| !has_tools);
                text += &earlier
                    .map(|answer| format!("\n\nYour earlier answer:\n{}", clip_middle(answer, room)))
                    .unwrap_or_default();
                let problem = |unmet: &&Criterion| {
                    // A model that cannot run a command learns only from what it printed.
                    let is_mute =
                        unmet.kind == CriterionKind::Check && !has_tools && unmet.detail.lines().count() > 1;
                    format!(
                        "{}\n{}",
                        if is_mute { "A check failed:" } else { &unmet.text },
                        clip_middle(&unmet.detail, room / 3)
                    )
                    .trim()
                    .to_owned()
                };
                text += &section(
                    "An earlier attempt fell short on these. Put them right",
                    draft.stopped.clone().into_iter().chain(unmet.iter().take(5).map(problem)),
                );
                let call = |call: &ToolCall| format!("{} {}", call.name, clip(&call.arguments, 200));
                text += &section(
                    "Already done, and not to be done again",
                    self.totals().done_once.iter().map(call),
                );
            }
        }
        let own = if let Mode::Eval { own, .. } = self.mode { own } else { OwnExample::Allowed };
        let closeness = Box::pin(self.closeness()).await?;
        let mut request = self.version.request(self.input, &text, own, closeness.as_deref()).await?;
        if matches!(assignment, Assignment::Repair(_)) {
            request.temperature = REPAIR_TEMPERATURE;
        }
        Ok(request)
    }

    async fn closeness(&self) -> Result<Option<Vec<f32>>> {
        let Some(encoder) = self.version.pool_encoder() else { return Ok(None) };
        let measured =
            self.with_encoder(encoder, self.version.closeness(self.encoding(), encoder, self.input));
        let Some((closeness, cost)) = measured.await? else { return Ok(None) };
        self.totals().cost.0 += cost.0;
        Ok(Some(closeness))
    }

    /// Names the required files that are not written yet.
    pub(super) fn reminder(&self, assignment: &Assignment<'_>, files: &Snapshot) -> String {
        let wanted = if let Assignment::Step(step) = assignment {
            &step.outputs
        } else {
            &self.version.skill().work.outputs
        };
        let made = self.made(files);
        let missing: Vec<&str> =
            wanted.iter().map(String::as_str).filter(|wanted| !is_written(wanted, &made)).collect();
        if missing.is_empty() { String::new() } else { format!("\n[Still to write: {}]", missing.join(", ")) }
    }

    /// With no tool to read them, the files are part of the message.
    async fn whole_inputs(&self) -> Result<String> {
        let mut text = String::new();
        for (path, file) in &self.input.files {
            let content =
                hivewright_tools::readable_text(path, &self.runtime.store.blob(&file.digest).await?);
            let name = &self.version.skill().name;
            text += &format!(
                "\n\n{path}:\n{}",
                content.ok_or_else(|| invalid!("{path} is not text, and {name} has no tools to read it"))?
            );
        }
        hivewright_core::text::checked("the text of the input files", &text)?;
        Ok(text)
    }
}
