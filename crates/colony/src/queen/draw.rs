//! Which held-out cases a replay runs, and when it stops.

use std::collections::HashSet;
use std::ops::ControlFlow;

use hivewright_core::case::Case;
use hivewright_core::evidence::Pair;
use hivewright_core::gate::{Trial, Verdict};
use hivewright_core::regression::Targets;
use hivewright_store::{Candidate, Replay};

use super::sharing::PairRunner;
use super::trial::{latest_pairs, weigh};
use crate::ordered::in_order;
use crate::{Progress, ReplaySettings, Result};

/// More of one group's cases would say little more about its mean.
const MOST_OF_A_GROUP: usize = 5;

pub(super) struct Draw<'a> {
    pub(super) replay: &'a Replay,
    pub(super) candidate: &'a Candidate,
    pub(super) runner: &'a PairRunner<'a>,
    pub(super) progress: &'a dyn Progress,
    /// Those that are stored, then those that have been run here.
    pub(super) pairs: Vec<Pair>,
    pub(super) settings: ReplaySettings,
}

impl Draw<'_> {
    /// `groups` are in the order in which to take them. False if a rare label is still to be checked.
    pub(super) async fn run(&mut self, groups: &[Vec<Case>]) -> Result<bool> {
        self.until_settled(groups).await?;
        // A student's rare labels were checked on all the held-out groups.
        let has_passed = self.weigh().finding().verdict() == Verdict::Passed;
        Ok(!has_passed || self.replay.student.is_some() || self.check_rare_labels(groups).await?)
    }

    fn weigh(&self) -> Trial {
        weigh(self.replay, self.candidate, &latest_pairs(&self.pairs))
    }

    async fn until_settled(&mut self, groups: &[Vec<Case>]) -> Result<()> {
        let mut trial = self.weigh();
        let begun: HashSet<_> = self.pairs.iter().map(Pair::group_id).collect();
        let drawn = latest_pairs(&self.pairs).into_iter().filter(|pair| pair.is_graded() && !pair.targeted);
        let done: HashSet<_> = drawn.map(|pair| pair.case.id()).collect();
        let usual = self.settings.usual_pairs();
        // A new group tells more than another case of an old one, so a second is run only where groups are few.
        let each = (usual / groups.len().max(1)).clamp(1, MOST_OF_A_GROUP);
        let to_run =
            groups.iter().flat_map(|group| group.iter().take(each)).filter(|case| !done.contains(&case.id()));
        let cases =
            Vec::from_iter(to_run.take(if trial.is_settled() { 0 } else { self.settings.most_pairs() }));
        let known = self.pairs.len();

        self.progress.begin("Replaying held-out cases", cases.len());
        let runner = self.runner;
        let jobs = cases.iter().enumerate().map(|(position, case)| runner.run(case, position));
        let mut upcoming = cases.iter().skip(1).map(|case| case.group_id());
        let mut outcomes = Vec::new();
        in_order(jobs, runner.width, |pair| {
            let group = pair.group_id();
            outcomes.push(pair.outcomes());
            self.pairs.push(pair);
            self.progress.step();
            if upcoming.next().as_ref() == Some(&group) {
                return ControlFlow::Continue(());
            }
            trial.record_group(&std::mem::take(&mut outcomes));
            // These pairs add to earlier ones of their group, or take their place, so all are weighed again.
            if begun.contains(&group) {
                trial = self.weigh();
            }
            let is_hopeless = self.pairs.len() - known >= usual && !trial.is_promising();
            if trial.is_settled() || is_hopeless { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .await
    }

    async fn check_rare_labels(&mut self, groups: &[Vec<Case>]) -> Result<bool> {
        let mut room = self.settings.usual_pairs();
        let targets = Targets::among(groups.iter().flatten());
        let runner = self.runner;
        loop {
            let mut cases = targets.next(&latest_pairs(&self.pairs));
            if cases.is_empty() || room == 0 {
                return Ok(cases.is_empty());
            }
            cases.truncate(room);
            room -= cases.len();
            self.progress.begin("Checking rare labels and fields", cases.len());
            let jobs = cases.iter().enumerate().map(|(position, case)| runner.run(case, position));
            in_order(jobs, runner.width, |pair| {
                self.pairs.push(Pair { targeted: true, ..pair });
                self.progress.step();
                ControlFlow::Continue(())
            })
            .await?;
        }
    }
}
