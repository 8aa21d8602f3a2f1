//! Grouping open incidents under their upstream cause.

use std::collections::BTreeMap;

use super::Incident;
use crate::Kind;

/// For each incident, the id of the one at the root of its trouble, if that is another.
pub(super) fn causes(open: &[Incident]) -> Vec<Option<String>> {
    // Only what holds work up can be a cause, and each workflow's gravest speaks for it.
    let mut gravest: BTreeMap<&str, usize> = BTreeMap::new();
    for (place, incident) in open.iter().enumerate().filter(|(_, incident)| incident.kind <= Kind::Slow) {
        let known = gravest.entry(&incident.workflow).or_insert(place);
        if incident.kind < open[*known].kind {
            *known = place;
        }
    }
    // Either side may have learnt of the link first, so both are asked.
    let mut blockers: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for &place in gravest.values() {
        for blocked in open[place].blocks.iter().filter(|name| gravest.contains_key(name.as_str())) {
            blockers.entry(blocked).or_default().push(place);
        }
    }
    let above = |place: usize| {
        let incident = &open[place];
        let named = incident
            .upstream
            .iter()
            .chain([&incident.workflow])
            .filter_map(|name| gravest.get(name.as_str()));
        let all = named.chain(blockers.get(incident.workflow.as_str()).into_iter().flatten());
        all.copied().filter(move |&other| other != place && explains(&open[other], incident))
    };
    let is_root: Vec<bool> = (0..open.len()).map(|place| above(place).next().is_none()).collect();
    let root =
        |place: usize| above(place).filter(|&other| is_root[other]).min_by_key(|&other| age(&open[other]));
    (0..open.len()).map(|place| root(place).map(|root| open[root].id.clone())).collect()
}

fn age(incident: &Incident) -> (jiff::Timestamp, &str) {
    (incident.opened_at, &incident.id)
}

/// Given that `cause` is upstream of `effect`, or of the same workflow.
fn explains(cause: &Incident, effect: &Incident) -> bool {
    let is_cycle = cause.upstream.contains(&effect.workflow);
    let is_delay = (Kind::TimedOut..=Kind::Slow).contains(&effect.kind);
    // A late upstream makes others late, but does not make them fail.
    let follows = is_delay || effect.kind == Kind::Failed && cause.kind.is_outage();
    follows && (!is_cycle || age(cause) < age(effect))
}
