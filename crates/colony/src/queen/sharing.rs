//! Spreading a replay over the processes that share a store.
//!
//! A replay runs as many pairs as its own model takes, and offers the next few to whoever has the same models and tools.
//! Both arms of a pair run in one process, and results are still weighed in the replay's own order.

use std::time::{Duration, Instant};

use hivewright_core::budget::Limit;
use hivewright_core::case::Case;
use hivewright_core::evidence::Pair;
use hivewright_core::skill::Prompter;
use hivewright_core::{Digest, OperationId, ReplayId};
use hivewright_store::{Offer, Peer};
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::purse::{EVOLUTION, Purse};
use crate::worker::Examiner;
use crate::{Colony, Result, Seat};

/// How long the others have to take an offer up before an idle lane here takes it back.
const FIRST_REFUSAL: Duration = Duration::from_millis(250);
const QUICKEST_POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_millis(500);

/// All that another process needs to run a replay's pairs.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Setting {
    pub(super) replay: ReplayId,
    pub(super) account: String,
    pub(super) limit: Limit,
    /// The skill whose cases and grader are used, the live version, and the candidate.
    pub(super) versions: [Digest; 3],
}

impl Setting {
    pub(super) fn purse(&self, colony: &Colony) -> Purse {
        Purse::daily(colony).charging(EVOLUTION, &self.account, self.limit).remembering(self.replay.as_str())
    }
}

#[derive(Serialize, Deserialize)]
struct Piece {
    setting: Setting,
    case: Case,
    turn: usize,
}

/// Runs one replay's pairs, here or elsewhere.
pub(super) struct Runner<'a> {
    colony: &'a Colony,
    setting: &'a Setting,
    examiner: Examiner<'a>,
    arms: [&'a Prompter; 2],
    lanes: Semaphore,
    peer: Option<&'a Peer>,
    /// How many pairs can be under way in all.
    pub(super) width: usize,
}

enum Taker<'a> {
    Other(Box<Pair>),
    Own(Option<SemaphorePermit<'a>>),
}

impl<'a> Runner<'a> {
    pub(super) async fn new(
        colony: &'a Colony,
        setting: &'a Setting,
        examiner: Examiner<'a>,
        arms: [&'a Prompter; 2],
    ) -> Result<Self> {
        let own = colony.pair_lanes();
        let peer = colony.peer();
        let others = if let Some(peer) = peer { colony.store.lanes_elsewhere(peer).await? } else { 0 };
        Ok(Self { colony, setting, examiner, arms, lanes: Semaphore::new(own), peer, width: own + others })
    }

    pub(super) async fn run(&self, case: &Case, turn: usize) -> Result<Pair> {
        let _lane = match (self.lanes.try_acquire(), self.peer) {
            (Err(_), Some(peer)) => match self.offer(peer, case, turn).await? {
                Taker::Other(pair) => return Ok(*pair),
                Taker::Own(lane) => lane,
            },
            (lane, _) => lane.ok(),
        };
        run_pair(&self.examiner, self.arms, case, turn).await
    }

    async fn offer(&self, peer: &Peer, case: &Case, turn: usize) -> Result<Taker<'_>> {
        let store = &self.colony.store;
        let id = ReplayId::generate().to_string();
        let started = Instant::now();
        store
            .make_offer(&id, peer, &Piece { setting: self.setting.clone(), case: case.clone(), turn })
            .await?;
        let answer = loop {
            tokio::time::sleep((started.elapsed() / 10).clamp(QUICKEST_POLL, SLOWEST_POLL)).await;
            match store.offer(&id).await? {
                Offer::Answered(pair) => break Some(pair),
                Offer::Dropped => break None,
                Offer::Open if started.elapsed() > FIRST_REFUSAL => {
                    if let Ok(lane) = self.lanes.try_acquire()
                        && store.withdraw_offer(&id).await?
                    {
                        return Ok(Taker::Own(Some(lane)));
                    }
                }
                Offer::Open | Offer::Taken => {}
            }
        };
        store.close_offer(&id).await?;
        Ok(match answer {
            Some(pair) => Taker::Other(pair),
            None => Taker::Own(self.lanes.acquire().await.ok()),
        })
    }
}

impl Colony {
    fn pair_lanes(&self) -> usize {
        self.models.worker.client.concurrency().div_ceil(2)
    }

    /// This process as the others see it, where there can be others.
    pub(crate) fn peer(&self) -> Option<&Peer> {
        let seat = |seat: &Seat| {
            let Seat { client, max_output_tokens, context_tokens, tool_calls } = seat;
            format!(
                "{} {max_output_tokens} {context_tokens} {tool_calls:?} {:?}",
                client.name(),
                client.price()
            )
        };
        let peer = || {
            let seats = [&self.models.worker, &self.models.scout, &self.models.judge].map(seat);
            let version = env!("CARGO_PKG_VERSION");
            let tools = self.toolbox.inventory();
            let terms = format!("{version} {seats:?} {:?} {tools} {}", self.limits, self.analysers.len());
            Peer { owner: OperationId::generate().to_string(), terms: Digest::of(terms) }
        };
        self.store.is_shared().then(|| self.memory.peer.get_or_init(peer))
    }

    /// Tells the other processes that this one has `workers` that will run their pairs. It holds for one lease.
    pub async fn offer_help(&self, workers: usize) -> Result<()> {
        let Some(peer) = self.peer() else { return Ok(()) };
        Ok(self.store.announce(peer, workers.min(self.pair_lanes())).await?)
    }

    /// Runs a pair of another process's replay, and says whether it did. One that it cannot grade goes back, since the
    /// fault may be this process's own.
    pub async fn help_next(&self) -> Result<bool> {
        let Some(peer) = self.peer() else { return Ok(false) };
        let Some((lease, piece)) = self.store.take_offer::<Piece>(peer).await? else { return Ok(false) };
        let Ok(pair) = self.store.fenced(&lease, self.run_piece(&piece)).await else { return Ok(false) };
        let graded = pair.as_ref().ok().filter(|pair| pair.is_graded());
        self.store.answer_offer(&lease, graded).await?;
        pair.map(|pair| pair.is_graded())
    }

    async fn run_piece(&self, Piece { setting, case, turn }: &Piece) -> Result<Pair> {
        let [host, live, proposed] = &setting.versions;
        let host = self.ready(host).await?;
        let live = self.ready(live).await?;
        let proposed = self.ready(proposed).await?;
        run_pair(&Examiner::new(self, &setting.purse(self), &host), [&live, &proposed], case, *turn).await
    }
}

/// The versions take turns to start first, so that neither looks faster for its place in a queue.
async fn run_pair(
    examiner: &Examiner<'_>,
    [live, proposed]: [&Prompter; 2],
    case: &Case,
    turn: usize,
) -> Result<Pair> {
    let baseline = examiner.examine(live, case, "baseline");
    let candidate = examiner.examine(proposed, case, "candidate");
    let (baseline, candidate) = if turn.is_multiple_of(2) {
        futures::join!(baseline, candidate)
    } else {
        let (candidate, baseline) = futures::join!(candidate, baseline);
        (baseline, candidate)
    };
    Ok(Pair { case: case.clone(), baseline: baseline?, candidate: candidate? })
}
