//! Meta studies its own record, and writes the live strategy's successor by that strategy's own prompt.

use hivewright_core::budget::{Limit, Spend};
use hivewright_core::chat::Request;
use hivewright_core::lifecycle::CandidateState;
use hivewright_core::skill::delta::{MAX_CHANGES, edited};
use hivewright_core::text::{clip, json_in, one_line, word};
use hivewright_core::{EvolutionId, Invalid, invalid};
use hivewright_model::Fault;
use hivewright_store::strategies::{Round, StrategyVersion};
use hivewright_store::{Actor, OperationKind, Store};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::effectiveness::WINDOW;
use super::{
    Effectiveness, Extent, Race, Settings, Strategy, StrategyRacer, StrategyView, history, live, propose,
    view,
};
use crate::budget::Accounts;
use crate::worm::{Step, operator_records, structured};
use crate::{Error, ModelConfig, Progress, Result, Toolbox};

const SCHEMA: &str = include_str!("../../prompts/revise.schema.json");
const REVISIONS_SHOWN: u32 = 6;
/// How far back to look for a proposal that is still to be raced.
const PROPOSALS_KEPT_IN_MIND: u32 = 50;

/// What came of one look at the record.
#[derive(Debug, Clone, Serialize)]
pub struct Study {
    pub effectiveness: Effectiveness,
    pub summary: String,
    /// The revision that was proposed or raced, as it now stands.
    pub revision: Option<StrategyView>,
    pub race: Option<Race>,
    pub spend: Spend,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    steps: Vec<Move>,
    #[serde(default)]
    edits: Vec<Edit>,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize)]
struct Move {
    parameter: String,
    step: Step,
}

#[derive(Deserialize)]
struct Edit {
    file: String,
    find: String,
    replace: String,
}

/// The strategy that a reply describes, and its reason. An edit that fits no one place is left out.
fn revised(old: &Strategy, reply: &str) -> std::result::Result<(Strategy, String), Invalid> {
    let written = json_in(reply).ok_or_else(|| invalid!("the reply is cut off, or is not JSON"))?;
    let written = serde_json::from_value(written);
    let Written { steps, edits, reason } = written
        .map_err(|error| invalid!("the reply is not a revision: {}", one_line(&error.to_string(), 200)))?;
    let mut new = old.clone();
    for Move { parameter, step } in &steps {
        new.parameters = new.parameters.with_step(parameter, *step)?;
    }
    let mut texts = new.texts();
    let mut count = steps.len();
    for Edit { file, find, replace } in &edits {
        let position =
            Strategy::FILES.iter().position(|known| known == file).filter(|&position| position > 0);
        let text = &mut texts[position.ok_or_else(|| invalid!("Meta cannot edit {:?}", clip(file, 80)))?];
        if let Ok(changed) = edited(text.trim_end(), find, replace) {
            *text = changed;
            count += 1;
        }
    }
    if count > MAX_CHANGES {
        return Err(invalid!("a revision has at most {MAX_CHANGES} changes, not {count}"));
    }
    Ok((Strategy::parse(texts.each_ref().map(String::as_str))?, one_line(&reason.replace('\0', " "), 300)))
}

#[derive(Clone, Copy)]
pub struct Meta<'a> {
    pub(crate) store: &'a Store,
    pub(crate) model: &'a ModelConfig,
    pub(crate) settings: &'a Settings,
    pub(crate) accounts: Accounts<'a>,
    pub(crate) racer: StrategyRacer<'a>,
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) progress: &'a dyn Progress,
}

impl Meta<'_> {
    /// To be called after each round. If the live strategy is under the bar, Meta proposes a revision; that, or one
    /// that was waiting, races the live strategy, and Queen decides. It all fits in one evolution's budget.
    pub async fn reflect_on_strategy(&self) -> Result<Study> {
        self.study(false, self.accounts.limits.evolution).await
    }

    /// The same at a person's request, whatever the effectiveness.
    pub async fn revise_strategy(&self) -> Result<Study> {
        self.study(true, self.accounts.limits.evolution).await
    }

    pub(crate) async fn study(&self, is_requested: bool, limit: Limit) -> Result<Study> {
        let (version, strategy) = live(self.store).await?;
        let rounds = self.store.rounds_by(version.version, WINDOW).await?;
        let effectiveness = Effectiveness::of(&rounds, self.settings);
        let summary = effectiveness.describe();
        let mut study = Study { effectiveness, summary, revision: None, race: None, spend: Spend::default() };
        if !is_requested && !self.settings.enabled {
            return Ok(study);
        }
        if !is_requested && !self.has_turn_to_study().await? {
            study.summary += " Another process will study it, after its round.";
            return Ok(study);
        }
        let is_waiting =
            |it: &StrategyVersion| it.state == CandidateState::Proposed && it.parent == Some(version.version);
        let mut revision = self.store.strategies(PROPOSALS_KEPT_IN_MIND).await?.into_iter().rfind(is_waiting);
        if revision.is_none() && (is_requested || effectiveness.calls_for_study) {
            if rounds.is_empty() {
                return Err(invalid!(
                    "the strategy has no record to study; run `hivewright evolve SKILL` first"
                )
                .into());
            }
            let account = EvolutionId::generate().to_string();
            let (written, outcome) = match self.write_revision(&strategy, &rounds, &account, limit).await {
                Ok(written) => {
                    (Some(written.clone()), format!("Meta proposed strategy {}.", written.version))
                }
                Err(Error::Invalid(cause)) => (None, format!("Meta's revision was refused: {cause}.")),
                Err(Error::Model(error)) if error.fault == Fault::Prompt => {
                    (None, format!("Meta wrote no revision: {error}."))
                }
                Err(error) => return Err(error),
            };
            study.summary += &format!(" {outcome}");
            self.store.mark_studied(&version, &study.summary).await?;
            revision = written;
            study.spend = self.store.spent(&account).await?;
        }
        let Some(mut revision) = revision else { return Ok(study) };
        if revision.state == CandidateState::AwaitingApproval {
            study.summary += " Its script waits for a person; see `hivewright approvals`.";
        } else if !self.store.rounds(None, 1).await?.is_empty() {
            let race = self.racer.race_within(revision.version, &[], limit.less(study.spend)).await?;
            study.summary += &format!(" {}", race.summary);
            revision = self.store.strategy(revision.version).await?;
            study.spend = study.spend + race.spend;
            study.race = Some(race);
        }
        study.revision = Some(view(self.store, revision).await?);
        Ok(study)
    }

    /// Servers may run rounds of different skills at once. Each round is followed by a study, so the one with the
    /// oldest round makes it, and two never revise or race the strategy together.
    async fn has_turn_to_study(&self) -> Result<bool> {
        let process = self.toolbox.process().await?;
        let open = self.store.open_operations().await?;
        let rounds = open.into_iter().filter(|operation| operation.kind == OperationKind::Round);
        let oldest = rounds.filter_map(|round| round.owner).find(|owner| !process.has_died(owner));
        Ok(oldest.is_none_or(|owner| owner == process.owner()))
    }

    async fn write_revision(
        &self,
        old: &Strategy,
        rounds: &[Round],
        account: &str,
        limit: Limit,
    ) -> Result<StrategyVersion> {
        self.progress.begin("Studying the strategy's record", 1);
        let budget = self.accounts.of_evolution(account, limit);
        let reply =
            budget.call(&self.model.client, &self.revision_request(old, rounds).await?, "revise").await;
        self.progress.end();
        let (new, reason) = revised(old, &reply?.text)?;
        let stored = propose(self.store, self.settings, &new, Extent::Step, &reason, &Actor::Meta).await?;
        match stored.state {
            CandidateState::Proposed | CandidateState::AwaitingApproval => Ok(stored),
            _ if new == *old => Err(invalid!("it changes nothing").into()),
            _ => Err(invalid!("it was tried before, as strategy {}", stored.version).into()),
        }
    }

    async fn revision_request(&self, strategy: &Strategy, rounds: &[Round]) -> Result<Request> {
        let files = Strategy::FILES.into_iter().zip(strategy.texts());
        // The model has just read `revise.md`, as its instructions.
        let files = files.filter(|(file, _)| *file != "revise.md");
        let mut text: String = files.map(|(file, text)| format!("{file}:\n```\n{text}```\n\n")).collect();
        text += &Effectiveness::of(rounds, self.settings).describe();
        for Round { skill, variants, gain, operator, spend, .. } in rounds {
            let points = 100.0 * gain;
            let tokens = spend.tokens;
            let by = operator.map(|operator| format!(", by {}", word(&operator))).unwrap_or_default();
            text += &format!(
                "\nA round on {skill}: {variants} variants, {tokens} tokens, {points:.0} points gained{by}."
            );
        }
        for record in operator_records(&self.store.insights().await?).iter().filter(|record| record.tried > 0)
        {
            let name = word(&record.name);
            let points = 100.0 * record.lift;
            text += &format!(
                "\nThe operator {name} helped in {} of {} rounds, by {points:+.0} points on average.",
                record.wins, record.tried
            );
        }
        for earlier in history(self.store, REVISIONS_SHOWN).await?.iter().filter(|it| !it.changes.is_empty())
        {
            text += &format!(
                "\nAn earlier revision, {}: {}.",
                word(&earlier.version.state),
                earlier.changes.join("; ")
            );
        }
        let mut schema: Value = serde_json::from_str(SCHEMA).expect("the bundled schema is JSON");
        let names: Vec<String> = strategy.parameters.named().into_iter().map(|(name, _)| name).collect();
        schema["properties"]["steps"]["items"]["properties"]["parameter"]["enum"] = json!(names);
        Ok(structured(&strategy.revise, text, schema, self.model.max_output_tokens))
    }
}
