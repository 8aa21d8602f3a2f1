//! Answering questions from numbered facts out of the store.

use hivewright_core::invalid;
use hivewright_core::retrieval::Index;
use hivewright_core::skill::Example;
use hivewright_core::text::{one_line, word};
use serde::Serialize;

use crate::facts::{Citation, Facts, MAX_FACTS};
use crate::schedule::{moment, span};
use crate::{Detail, Incident, Result, Supervisor};

const MAX_QUESTION: usize = 2000;
/// A question is matched against this many names: the degraded first, then those that changed last.
const SEARCHED: u32 = 2000;

#[derive(Debug, Clone, Serialize)]
pub struct Answer {
    pub answer: String,
    /// What `[1]`, `[2]` and so on in the answer stand for.
    pub citations: Vec<Citation>,
    /// The task that answered, if a model did.
    pub task: Option<String>,
}

impl Facts {
    fn add_incident(&mut self, incident: &Incident, lead: &str) {
        self.add(
            &incident.id,
            format!("{lead}{}. {}", incident.summary.trim_end_matches('.'), incident.evidence.join(" ")),
        );
        if let Some(advice) = incident.recommendation.as_ref().filter(|_| incident.cause.is_none()) {
            self.add(&incident.id, format!("Recommended for {}: {advice}", incident.workflow));
        }
    }
}

impl Supervisor {
    /// Answers from what is stored. A model's answer is used only if it cites the facts that it was given.
    pub async fn ask(&self, question: &str) -> Result<Answer> {
        if question.trim().is_empty() || question.chars().count() > MAX_QUESTION {
            return Err(invalid!("a question has from 1 to {MAX_QUESTION} characters").into());
        }
        let mut facts = Facts::default();
        match self.subject(question).await? {
            Some(name) => self.gather_facts(&self.detail(&name).await?, &mut facts).await?,
            None => {
                let overview = self.overview(MAX_FACTS as u32).await?;
                let watched = overview.counts.iter().map(|count| count.workflows).sum::<u64>();
                let open = overview.open_incidents;
                let fact = format!(
                    "The question names no watched workflow. Workflows: {watched}. Open incidents: {open}."
                );
                facts.add("overview", fact);
                overview.incidents.iter().for_each(|incident| facts.add_incident(incident, ""));
            }
        }
        if let Some(diagnoser) = &self.diagnoser {
            let question = one_line(question, MAX_QUESTION);
            match diagnoser.explain(facts.prompt(&question)).await {
                Ok((answer, task)) => match facts.cited_by(&answer, &question) {
                    Ok(_) => return Ok(Answer { answer, citations: facts.0, task }),
                    Err(flaw) => tracing::warn!("the model's answer {flaw}, so here are the facts alone"),
                },
                Err(error) => {
                    tracing::warn!("the model gave no answer, so here are the facts alone: {error}")
                }
            }
        }
        let lines: Vec<String> =
            facts.0.iter().map(|fact| format!("{} [{}]", fact.fact, fact.number)).collect();
        Ok(Answer { answer: lines.join("\n"), citations: facts.0, task: None })
    }

    /// The workflow that a question names exactly, or else the one whose name is most like it.
    async fn subject(&self, question: &str) -> Result<Option<String>> {
        let words =
            question.split_whitespace().map(|word| word.trim_matches(|c: char| "\"'`?!.,;:()\0".contains(c)));
        let words: Vec<&str> = words.filter(|word| !word.contains('\0')).take(64).collect();
        let exact =
            self.store.workflows::<crate::workflow::Workflow>(&words).await?.into_iter().map(|one| one.name);
        let mut names: Vec<String> = exact.chain(self.names(None, SEARCHED).await?).collect();
        let spaced = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), " ").to_lowercase();
        let asked = spaced(question);
        let asked: Vec<&str> = asked.split_whitespace().filter(|word| !FILLER.contains(word)).collect();
        names.retain(|name| spaced(name).split_whitespace().any(|part| asked.contains(&part)));
        let examples: Vec<Example> =
            names.iter().map(|name| Example { input: spaced(name).into(), output: String::new() }).collect();
        Ok(Index::new(&examples).rank(&asked.join(" ")).first().map(|&best| names.swap_remove(best)))
    }

    pub(crate) async fn gather_facts(&self, detail: &Detail, facts: &mut Facts) -> Result<()> {
        let Detail { status, graph, .. } = detail;
        let name = &status.name;
        let state = word(&status.state);
        let health = word(&status.health);
        let at = moment(status.updated_at);
        facts.add(name, format!("{name} is {state} and {health}, as of {at}."));
        for incident in detail.incidents.iter().filter(|incident| incident.resolved_at.is_none()) {
            facts.add_incident(incident, "");
            if let Some(cause) = &incident.cause
                && let Some(cause) = self.store.find_entry::<Incident>(cause).await?
            {
                facts.add_incident(
                    &cause,
                    if cause.workflow == *name { "" } else { "The cause is upstream: " },
                );
            }
            if !incident.blocks.is_empty() {
                facts.add(&incident.id, format!("{name} holds up {}.", incident.blocks.join(", ")));
            }
        }
        if let Some(slowest) =
            graph.nodes.iter().find(|node| Some(&node.status.name) == graph.bottleneck.as_ref())
            && graph.critical_path.len() > 1
        {
            let path = graph.critical_path.join(" → ");
            let slowest = &slowest.status;
            let state = word(&slowest.state);
            let fact = format!(
                "Its critical path is {path}. The bottleneck is {} ({state}). {}",
                slowest.name, slowest.reason
            );
            facts.add(&slowest.name, fact);
        }
        let usual =
            status.usual_seconds.and_then(|seconds| jiff::SignedDuration::try_from_secs_f64(seconds).ok());
        let times = [
            usual.map(|usual| format!("{name} usually takes {}.", span(usual))),
            graph.expected_finish.map(|at| format!("{name} should finish at {}.", moment(at))),
            status.next_due.map(|at| format!("{name} is next due at {}.", moment(at))),
        ];
        times.into_iter().flatten().for_each(|fact| facts.add(name, fact));
        for action in detail.actions.iter().take(2) {
            facts.add(
                &action.id,
                format!("The runbook {} on {name}: {}.", action.plan.runbook, word(&action.phase)),
            );
        }
        if let Some((past, at)) = detail.incidents.iter().find_map(|past| Some((past, past.resolved_at?))) {
            facts.add(&past.id, format!("Earlier, and resolved at {}: {}", moment(at), past.summary));
        }
        Ok(())
    }
}

/// Words of a question that say nothing of which workflow is meant.
const FILLER: [&str; 16] = [
    "why", "is", "the", "what", "when", "will", "did", "a", "of", "to", "with", "in", "on", "it", "s", "and",
];
