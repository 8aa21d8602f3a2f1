//! The way in for every new strategy, whoever wrote it, and the rules that it must keep.

use hivewright_core::lifecycle::CandidateState;
use hivewright_core::skill::delta::MAX_CHANGES;
use hivewright_core::text::{clip, patch, word};
use hivewright_core::{Invalid, invalid};
use hivewright_store::strategies::{Revision, StrategyVersion};
use hivewright_store::{Actor, Approval, Store, StoreError};

use super::settings::Part;
use super::{Settings, Strategy};
use crate::Result;

/// How far a proposal may be from the live strategy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// At most three changes.
    Step,
    /// Another installation's strategy, which only a person may bring.
    Whole,
}

pub async fn strategy(store: &Store, version: &StrategyVersion) -> Result<Strategy> {
    Ok(serde_json::from_slice(&store.blob(&version.digest).await?).map_err(StoreError::from)?)
}

pub async fn live(store: &Store) -> Result<(StrategyVersion, Strategy)> {
    let version = store.live_strategy(|| Strategy::default().to_bytes()).await?;
    let content = strategy(store, &version).await?;
    Ok((version, content))
}

/// A line for each parameter and each other file that differs.
pub(super) fn changes(old: &Strategy, new: &Strategy) -> Vec<(Part, String)> {
    let parameters =
        old.parameters.named().into_iter().zip(new.parameters.named()).filter(|(old, new)| old != new);
    let parameters =
        parameters.map(|((name, old), (_, new))| (Part::Parameters, format!("{name} from {old} to {new}")));
    let old = old.texts();
    let new = new.texts();
    let files = (1..Part::ALL.len()).filter(|&file| old[file] != new[file]);
    parameters.chain(files.map(|file| (Part::ALL[file], format!("edit {}", Strategy::FILES[file])))).collect()
}

/// A patch for each of [`Strategy::FILES`].
fn patches(old: &Strategy, new: &Strategy) -> [String; 4] {
    let old = old.texts();
    let new = new.texts();
    std::array::from_fn(|file| patch(Strategy::FILES[file], Some(&old[file]), Some(&new[file])))
}

pub(super) fn diff(old: &Strategy, new: &Strategy) -> String {
    patches(old, new).concat()
}

/// The script is what a person approves, so its change comes first and is never cut.
fn question(old: &Strategy, new: &Strategy) -> String {
    let [others @ .., script] = patches(old, new);
    format!("May this new search policy run?\n{script}{}", clip(&others.concat(), 20_000))
}

fn check(
    changes: &[(Part, String)],
    is_bounded: bool,
    settings: &Settings,
) -> std::result::Result<(), Invalid> {
    if let Some((part, change)) = changes.iter().find(|(part, _)| settings.forbids(part)) {
        return Err(invalid!(
            "`forbidden` under [meta] lists {}, which rules out this change: {change}",
            word(part)
        ));
    }
    if is_bounded && changes.len() > MAX_CHANGES {
        let all: Vec<&str> = changes.iter().map(|(_, change)| change.as_str()).collect();
        return Err(invalid!(
            "a revision has at most {MAX_CHANGES} changes, not {} ({}); make fewer, or pass --whole for another \
             installation's strategy",
            all.len(),
            all.join("; ")
        ));
    }
    Ok(())
}

/// Stores `new` as a candidate to follow the live strategy. One that changes nothing gives the live version back.
pub async fn propose(
    store: &Store,
    settings: &Settings,
    new: &Strategy,
    extent: Extent,
    reason: &str,
    actor: &Actor,
) -> Result<StrategyVersion> {
    let (parent, old) = live(store).await?;
    let changes = changes(&old, new);
    if changes.is_empty() {
        return Ok(parent);
    }
    check(&changes, extent == Extent::Step || !matches!(actor, Actor::Person(_)), settings)?;
    let question = (settings.approve_scripts && new.policy != old.policy).then(|| question(&old, new));
    let content = new.to_bytes();
    let revision =
        Revision { parent: parent.version, content: &content, reason, question: question.as_deref() };
    Ok(store.propose_strategy(revision, actor).await?)
}

/// Acts on a person's answer about a strategy, and says in a sentence what came of it.
pub(crate) async fn answered(store: &Store, approval: &Approval, person: &Actor) -> Result<String> {
    let StrategyVersion { version, state, .. } = store.answer_strategy(approval, person).await?;
    Ok(match state {
        CandidateState::Rejected => format!("Strategy {version} is rejected."),
        _ => format!(
            "Strategy {version} may race the live one: after the next round, or with `hivewright meta race {version}`."
        ),
    })
}
