//! The first half of a round: Worm's search, whose finalist becomes a candidate.

use std::sync::Arc;

use hivewright_core::CandidateId;
use hivewright_core::budget::Limit;
use hivewright_core::case::Case;
use hivewright_store::strategies::{Archived, Round};
use hivewright_store::{Actor, Evolution, Version};

use crate::budget::Accounts;
use crate::ordered::spread_over_groups;
use crate::planner::Subject;
use crate::worker::{Evaluator, Runtime};
use crate::worm::{Found, History, Proposal, SearchInput, Worm};
use crate::{Result, Runnable, meta};

/// A stored candidate, or the reason that there is none.
pub(super) type Finalist = std::result::Result<CandidateId, String>;

#[derive(Clone, Copy)]
pub(crate) struct Searcher<'a> {
    pub(crate) runtime: Runtime<'a>,
    pub(crate) worm: Worm<'a>,
    pub(crate) accounts: Accounts<'a>,
}

impl Searcher<'_> {
    /// `live` is the content of `version`, and `cases` are its search cases.
    pub(super) async fn search(
        &self,
        version: &Version,
        live: &Arc<Runnable>,
        cases: Vec<Case>,
        evolution: &Evolution,
        limit: Limit,
    ) -> Result<Finalist> {
        let store = self.runtime.store;
        let account = evolution.id.as_str();
        let budget = self.accounts.of_evolution(account, limit).remembering(account);
        let mut cases = spread_over_groups(cases, &format!("{}{}", version.digest, evolution.round));
        // What people have remarked on is studied first, however rare it is.
        cases.sort_by_key(|case| case.note.is_none());
        let (strategy_version, strategy) = meta::live(store).await?;
        let input = SearchInput {
            base: version,
            live: &Subject::Skill(live.clone()),
            cases: &cases,
            evaluator: &Evaluator::new(self.runtime, &budget, live)
                .withholding(&cases)
                .stopping_hopeless_replies(),
            budget: &budget,
            calls: limit.calls,
            strategy: &strategy,
            focus: None,
            round: evolution.round,
        };
        let mut base = version.clone();
        let mut history = History::of(store, &base.name).await?;
        let kind = self.worm.kind_of_search(live.skill(), &cases);
        // A version that has been searched before needs whatever a narrow search would leave out.
        let is_fresh = history.archive.iter().all(|known| known.base != base.digest);
        let focus = if is_fresh {
            meta::focus(store, self.worm.settings, strategy_version.version, &kind).await?
        } else {
            None
        };
        let narrow = self.search_narrowly(SearchInput { focus: focus.as_ref(), ..input }, &history).await?;
        let narrowed = narrow.is_some();
        let mut found = match narrow {
            Some(found) => found,
            None => self.worm.search(input, &history).await?,
        };
        if matches!(found.proposal, Proposal::BlamePlanner) {
            tracing::info!("The plans are at fault, so Worm turns to the planner");
            let planner;
            (base, planner) = self.runtime.versions.live_planner().await?;
            history = History::of(store, &base.name).await?;
            found = self
                .worm
                .search(SearchInput { base: &base, live: &Subject::Planner(planner), ..input }, &history)
                .await?;
        }
        let finalist = self.submit(&found.proposal, &base, evolution).await?;
        let finalist = finalist.map_err(|reason| [&[reason], &found.notes[..]].concat().join(" "));
        // A skill with nothing to mend says nothing about the strategy.
        if !matches!(found.proposal, Proposal::Flawless(_)) {
            let best = found.variants.first().filter(|_| finalist.is_ok());
            let live = found.variants.last();
            let known = history.archive.iter().filter(|known| known.base == base.digest);
            let record = known.fold(0.0, |record: f64, known| record.max(known.gain));
            let round = Round {
                skill: version.name.clone(),
                round: evolution.round,
                strategy: strategy_version.version,
                variants: found.variants.len().saturating_sub(1),
                live_score: live.map(Archived::score),
                best_score: best.or(live).map(Archived::score),
                gain: best.map_or(0.0, |best| (best.gain - record).max(0.0)),
                operator: best.and_then(|best| best.operator),
                spend: store.spent(account).await?,
                kind: Some(kind),
                narrowed,
                entrants: if narrowed || base.name != version.name {
                    Vec::new()
                } else {
                    found.entrants.clone()
                },
                studied: false,
            };
            store.record_round(&evolution.id, &round, (&base.name, &found.variants), &found.insights).await?;
        }
        Ok(finalist)
    }

    /// `None` if there is no focus, or it gives no finalist. A whole search then finds its replies paid for.
    async fn search_narrowly(&self, input: SearchInput<'_>, history: &History) -> Result<Option<Found>> {
        let Some(focus) = input.focus else { return Ok(None) };
        let mut found = self.worm.search(input, history).await?;
        let Proposal::Finalist(_, rationale) = &mut found.proposal else { return Ok(None) };
        let tried = focus.describe();
        rationale.notes.push(format!("Worm tried only what has paid on skills like this one: {tried}. Another round on this version tries everything."));
        Ok(Some(found))
    }

    async fn submit(
        &self,
        proposal: &Proposal,
        version: &Version,
        evolution: &Evolution,
    ) -> Result<Finalist> {
        let (skill, rationale) = match proposal {
            Proposal::Finalist(skill, rationale) => (skill, rationale),
            Proposal::BlamePlanner => return Ok(Err("The plans are at fault.".to_owned())),
            Proposal::Flawless(cases) => {
                return Ok(Err(format!("The live version got all {cases} search cases that it ran right.")));
            }
            Proposal::OutOfBudget => {
                return Ok(Err(
                    "The evolution's budget ran out before any variants were compared.".to_owned()
                ));
            }
            Proposal::Nothing(reason) => return Ok(Err(reason.clone())),
        };
        tracing::info!("Finalist: {}", rationale.changes.join("; "));
        let candidate =
            self.runtime.store.propose(version, skill, &[], Some(rationale), &Actor::Worm).await?;
        self.runtime.store.set_finalist(&evolution.id, &candidate.id).await?;
        Ok(Ok(candidate.id))
    }
}
