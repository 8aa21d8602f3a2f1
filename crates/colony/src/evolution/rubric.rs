//! Evolving a judge's rubric. It becomes a skill of its own, whose cases are people's ratings.

use hivewright_core::case::Case;
use hivewright_core::gate::Verdict;
use hivewright_core::grader::{Grader, Weighted};
use hivewright_core::judge::rubric;
use hivewright_core::lifecycle::Expected;
use hivewright_core::skill::{Skill, name_like};
use hivewright_core::{CandidateId, invalid};
use hivewright_store::{Actor, Version};

use super::round::{Evolution, OnPass, RoundOutcome};
use crate::Result;

pub struct RubricRound {
    /// The round of the rubric's own skill.
    pub outcome: RoundOutcome,
    /// The rubric that was proved to agree better with the ratings.
    pub proved: Option<ProvedRubric>,
}

pub struct ProvedRubric {
    pub text: String,
    /// The graded skill with that rubric, and no other change.
    pub candidate: CandidateId,
    pub promoted: Option<Version>,
}

/// The name of the skill that stands for one of `graded`'s judges. Each has its own, since each has its own ratings.
fn name_for(graded: &Skill, rubric: &str) -> Result<String> {
    let grader = graded.grader.iter().find(|each| has_rubric(each, rubric));
    let wanted =
        format!("{} {} judge", graded.name, grader.and_then(|each| each.name.as_deref()).unwrap_or_default());
    Ok(name_like(&wanted)
        .ok_or_else(|| invalid!("{wanted:?} is too long to name a skill; shorten the grader's name"))?)
}

fn has_rubric(grader: &Weighted, wanted: &str) -> bool {
    matches!(&grader.grader, Grader::Judge { rubric } if rubric == wanted)
}

impl Evolution<'_> {
    /// One round for `rubric`, which is one of the live version's. `ratings` are added to those of earlier rounds.
    pub async fn rubric_round(
        &self,
        skill: &str,
        rubric: &str,
        ratings: &[Case],
        on_pass: OnPass<'_>,
        person: &Actor,
    ) -> Result<RubricRound> {
        let (graded, live) = self.versions.live(skill).await?;
        let name = name_for(live.skill(), rubric)?;
        self.make_live(rubric::skill(&name, rubric, &self.versions.models.judge.name()), person).await?;
        self.store.import_cases(&name, ratings, person, "people's ratings").await?;
        let outcome = self.round(&name, on_pass).await?;
        let has_passed = outcome.report.verdict == Some(Verdict::Passed);
        let Some(id) = outcome.report.id.as_ref().filter(|_| has_passed) else {
            return Ok(RubricRound { outcome, proved: None });
        };
        let text = rubric::text(&self.store.skill(&self.store.candidate(id).await?.digest).await?);
        let reworded = with_rubric(live.skill(), rubric, &text);
        let candidate = self.store.propose(&graded, &reworded, &[], None, person).await?.id;
        let mut promoted = None;
        if outcome.promoted.is_some() {
            // No replay can tell the two versions apart, since they give the same answers.
            let reason = format!("only the judge's rubric changes, and {id} proved it");
            promoted =
                Some(self.queen.promote(&candidate, Some(&reason), Expected::default(), person).await?);
        }
        Ok(RubricRound { outcome, proved: Some(ProvedRubric { text, candidate, promoted }) })
    }

    /// The search must begin from the rubric and the model that grade now.
    async fn make_live(&self, wanted: Skill, person: &Actor) -> Result<()> {
        let Some(version) = self.store.find_live_version(&wanted.name).await? else {
            return Ok(self.store.add_skill(&wanted, &[], person).await.map(drop)?);
        };
        let live = self.store.skill(&version.digest).await?;
        if !live.work.judge {
            return Err(invalid!(
                "{} is a skill of your own; rename it, since the rubric takes that name",
                wanted.name
            )
            .into());
        }
        if rubric::text(&live) != wanted.instructions || live.model != wanted.model {
            let id = self.store.propose(&version, &wanted, &[], None, person).await?.id;
            self.queen.promote(&id, Some("it is the rubric in use"), Expected::default(), person).await?;
        }
        Ok(())
    }
}

fn with_rubric(skill: &Skill, old: &str, new: &str) -> Skill {
    let graders = skill.grader.iter().cloned().map(|mut each| {
        if has_rubric(&each, old) {
            each.grader = Grader::Judge { rubric: new.to_owned() };
        }
        each
    });
    Skill { grader: graders.collect(), ..skill.clone() }
}
