//! Spreading a replay over the processes that share a store.
//!
//! A replay runs as many pairs as its own model takes, and offers the next few to whoever has the same models and tools.
//! Both arms of a pair run in one process, and results are still weighed in the replay's own order.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hivewright_core::budget::Limit;
use hivewright_core::case::Case;
use hivewright_core::evidence::Pair;
use hivewright_core::{Digest, OperationId, ReplayId};
use hivewright_store::{Offer, Peer, Store};
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::budget::{Accounts, Budget};
use crate::planner::{Subject, Target};
use crate::versions::Versions;
use crate::worker::{Evaluator, Runtime};
use crate::{ModelConfig, Models, Programs, Result, Runnable, polling};

/// How long the others have to take an offer up before this process, if it has room, takes it back.
const FIRST_REFUSAL: Duration = Duration::from_millis(250);
const SLOWEST_POLL: Duration = Duration::from_millis(500);

/// All that a process needs to run a replay's pairs.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ReplaySetup {
    pub(super) account: String,
    pub(super) limit: Limit,
    pub(super) target: Target,
    /// The live version of the skill whose cases, grader and checks are used.
    pub(super) reference: Digest,
    pub(super) baseline: Digest,
    pub(super) candidate: Digest,
}

pub(super) struct Arms {
    pub(super) reference: Arc<Runnable>,
    baseline: Subject,
    pub(super) candidate: Subject,
}

impl ReplaySetup {
    pub(super) fn budget(&self, accounts: Accounts<'_>, replay: &ReplayId) -> Budget {
        accounts.of_evolution(&self.account, self.limit).remembering(replay.as_str())
    }

    pub(super) async fn load(&self, versions: Versions<'_>) -> Result<Arms> {
        Ok(Arms {
            reference: versions.load(&self.reference).await?,
            baseline: versions.load_as(self.target, &self.baseline).await?,
            candidate: versions.load_as(self.target, &self.candidate).await?,
        })
    }
}

impl Arms {
    /// The versions take turns to start first, so that neither looks faster for its place in a queue.
    async fn run(&self, evaluator: &Evaluator<'_>, case: &Case, position: usize) -> Result<Pair> {
        let baseline = evaluator.evaluate(&self.baseline, case, "baseline");
        let candidate = evaluator.evaluate(&self.candidate, case, "candidate");
        let (baseline, candidate) = if position.is_multiple_of(2) {
            futures::join!(baseline, candidate)
        } else {
            let (candidate, baseline) = futures::join!(candidate, baseline);
            (baseline, candidate)
        };
        Ok(Pair::new(case.clone(), baseline?, candidate?))
    }
}

#[derive(Serialize, Deserialize)]
struct OfferedPair {
    replay: ReplayId,
    setup: ReplaySetup,
    case: Case,
    position: usize,
}

/// How many pairs one process runs at a time.
pub(crate) fn pair_slots(models: &Models) -> usize {
    models.worker.client.concurrency().div_ceil(2)
}

/// Runs one replay's pairs, here or elsewhere.
pub(super) struct PairRunner<'a> {
    store: &'a Store,
    replay: &'a ReplayId,
    setup: &'a ReplaySetup,
    evaluator: Evaluator<'a>,
    arms: &'a Arms,
    slots: Semaphore,
    peer: Option<&'a Peer>,
    /// How many pairs can be under way in all.
    pub(super) width: usize,
}

enum OfferOutcome<'a> {
    RanElsewhere(Box<Pair>),
    RunHere(Option<SemaphorePermit<'a>>),
}

impl<'a> PairRunner<'a> {
    pub(super) async fn new(
        runtime: Runtime<'a>,
        budget: &'a Budget,
        replay: &'a ReplayId,
        setup: &'a ReplaySetup,
        arms: &'a Arms,
        peer: Option<&'a Peer>,
    ) -> Result<Self> {
        let store = runtime.store;
        let own = pair_slots(runtime.versions.models);
        let others = if let Some(peer) = peer { store.slots_elsewhere(peer).await? } else { 0 };
        let evaluator = Evaluator::new(runtime, budget, &arms.reference).paired();
        Ok(Self {
            store,
            replay,
            setup,
            evaluator,
            arms,
            slots: Semaphore::new(own),
            peer,
            width: own + others,
        })
    }

    pub(super) async fn run(&self, case: &Case, position: usize) -> Result<Pair> {
        let _slot = match (self.slots.try_acquire(), self.peer) {
            (Err(_), Some(peer)) => match self.offer(peer, case, position).await? {
                // A case's placement does not travel with it.
                OfferOutcome::RanElsewhere(pair) => {
                    return Ok(Pair::new(case.clone(), pair.baseline, pair.candidate));
                }
                OfferOutcome::RunHere(slot) => slot,
            },
            (slot, _) => slot.ok(),
        };
        self.arms.run(&self.evaluator, case, position).await
    }

    async fn offer(&self, peer: &Peer, case: &Case, position: usize) -> Result<OfferOutcome<'_>> {
        let store = self.store;
        let id = ReplayId::generate().to_string();
        let started = Instant::now();
        let pair = OfferedPair {
            replay: self.replay.clone(),
            setup: self.setup.clone(),
            case: case.clone(),
            position,
        };
        store.make_offer(&id, peer, &pair).await?;
        let answer = loop {
            polling::pause(started, SLOWEST_POLL).await;
            match store.offer(&id).await? {
                Offer::Answered(pair) => break Some(pair),
                Offer::Dropped => break None,
                Offer::Open if started.elapsed() > FIRST_REFUSAL => {
                    if let Ok(slot) = self.slots.try_acquire()
                        && store.withdraw_offer(&id).await?
                    {
                        return Ok(OfferOutcome::RunHere(Some(slot)));
                    }
                }
                Offer::Open | Offer::Taken => {}
            }
        };
        store.close_offer(&id).await?;
        Ok(match answer {
            Some(pair) => OfferOutcome::RanElsewhere(pair),
            None => OfferOutcome::RunHere(self.slots.acquire().await.ok()),
        })
    }
}

/// This process as the others see it. It helps only those whose models, tools and limits are the same.
pub(crate) fn peer(runtime: Runtime<'_>) -> Peer {
    let describe =
        |ModelConfig { client, max_output_tokens, context_tokens, tool_calls, .. }: &ModelConfig| {
            format!(
                "{} {max_output_tokens} {context_tokens} {tool_calls:?} {:?}",
                client.name(),
                client.price()
            )
        };
    let models = runtime.versions.models;
    let models = [&models.worker, &models.scout, &models.judge].map(describe);
    let release = env!("CARGO_PKG_VERSION");
    let tools = runtime.toolbox.inventory();
    let terms = format!("{release} {models:?} {:?} {tools} {}", runtime.limits, runtime.analysers.len());
    Peer { owner: OperationId::generate().to_string(), terms: Digest::of(terms) }
}

/// Runs pairs of other processes' replays.
pub struct ReplayHelper<'a> {
    pub(crate) runtime: Runtime<'a>,
    pub(crate) accounts: Accounts<'a>,
    /// `None` where the store cannot be shared.
    pub(crate) peer: Option<&'a Peer>,
    /// A pair beyond these would wait here for the model, while another process is free to run it.
    pub(crate) slots: &'a Semaphore,
}

impl ReplayHelper<'_> {
    /// Tells the other processes that this one has `workers` that will run their pairs. It holds for one lease.
    pub async fn announce(&self, workers: usize) -> Result<()> {
        let Some(peer) = self.peer else { return Ok(()) };
        Ok(self.runtime.store.announce(peer, workers.min(pair_slots(self.runtime.versions.models))).await?)
    }

    /// Whether there is a pair to run. It only reads.
    pub async fn has_offers(&self) -> Result<bool> {
        let Some(peer) = self.peer else { return Ok(false) };
        Ok(self.runtime.store.has_offers(peer).await?)
    }

    /// Runs a pair, and says whether it did. One that it cannot grade goes back, since the fault may be this
    /// process's own.
    pub async fn run_next(&self) -> Result<bool> {
        let store = self.runtime.store;
        let Some(peer) = self.peer else { return Ok(false) };
        let Ok(_slot) = self.slots.try_acquire() else { return Ok(false) };
        let Some((lease, offered)) = store.take_offer::<OfferedPair>(peer).await? else { return Ok(false) };
        let Ok(pair) = store.fenced(&lease, self.run(&offered)).await else { return Ok(false) };
        let graded = pair.as_ref().ok().filter(|pair| pair.is_graded());
        store.answer_offer(&lease, graded).await?;
        pair.map(|pair| pair.is_graded())
    }

    async fn run(&self, OfferedPair { replay, setup, case, position }: &OfferedPair) -> Result<Pair> {
        let arms = setup.load(self.runtime.versions).await?;
        let budget = setup.budget(self.accounts, replay);
        // A replay inside a program offers no pairs, so this one has none, whatever the settings here say.
        let runtime = Runtime { programs: &Programs::default(), ..self.runtime };
        arms.run(&Evaluator::new(runtime, &budget, &arms.reference).paired(), case, *position).await
    }
}
