//! The workflows around one, and the chain of them that decides when it can finish.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_store::watch::{Direction, LinkKind};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::event::{Health, State};
use crate::schedule::later;
use crate::workflow::Workflow;
use crate::{Result, Supervisor, WorkflowStatus};

/// How many workflows a graph shows on each side.
const SIDE: usize = 50;

#[derive(Debug, Clone, Serialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// Each from a workflow to one that waits for it.
    pub edges: BTreeSet<(String, String)>,
    /// The longest chain that ends in this workflow: by the time left if work is under way, or else by usual times.
    pub critical_path: Vec<String>,
    /// The part of that chain that has failed, or else the one that takes longest.
    pub bottleneck: Option<String>,
    /// When this workflow should finish, after all that it waits for. None if that cannot be known.
    pub expected_finish: Option<Timestamp>,
    pub is_truncated: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Node {
    #[serde(flatten)]
    pub status: WorkflowStatus,
    /// It waits, directly or not, for one that is degraded.
    pub is_blocked: bool,
}

#[derive(Default)]
pub(crate) struct Reachable {
    /// The nearest first.
    pub(crate) names: Vec<String>,
    edges: Vec<(String, String)>,
    is_truncated: bool,
}

impl Supervisor {
    /// Up to `most` workflows on one side of this one.
    pub(crate) async fn reachable(
        &self,
        start: &str,
        direction: Direction,
        most: usize,
    ) -> Result<Reachable> {
        let mut reach = Reachable::default();
        let mut next = Some(start.to_owned());
        let mut visited = 0;
        while let Some(name) = next {
            for other in self.store.neighbours(&name, direction, most as u32 + 1).await? {
                if other != start && !reach.names.contains(&other) {
                    if reach.names.len() == most {
                        reach.is_truncated = true;
                        continue;
                    }
                    reach.names.push(other.clone());
                }
                reach.edges.push(if direction == Direction::Upstream {
                    (other, name.clone())
                } else {
                    (name.clone(), other)
                });
            }
            next = reach.names.get(visited).cloned();
            visited += 1;
        }
        Ok(reach)
    }

    pub(crate) async fn graph(&self, name: &str) -> Result<Graph> {
        let up = self.reachable(name, Direction::Upstream, SIDE).await?;
        let down = self.reachable(name, Direction::Downstream, SIDE).await?;
        let names: BTreeSet<&str> =
            up.names.iter().chain(&down.names).map(String::as_str).chain([name]).collect();
        let stored = self.store.workflows::<Workflow>(&Vec::from_iter(names.clone())).await?;
        let now = self.now();
        // One that is named as a dependency but was never heard from is shown too.
        let mut workflows: BTreeMap<String, Workflow> =
            names.iter().map(|&name| (name.to_owned(), Workflow::new(name, now))).collect();
        workflows.extend(stored.into_iter().map(|workflow| (workflow.name.clone(), workflow)));
        let edges: BTreeSet<(String, String)> = up.edges.into_iter().chain(down.edges).collect();
        let statuses =
            workflows.iter().map(|(name, workflow)| (name.as_str(), self.status(workflow))).collect();
        let mut paths = Paths {
            workflows: &workflows,
            statuses,
            edges: &edges,
            now,
            is_live: false,
            known: BTreeMap::new(),
        };
        let chain = || up.names.iter().map(String::as_str).chain([name]);
        paths.is_live = chain().any(|name| paths.has_work(name));
        let path = paths.longest(name);
        let blocked = paths.blocked();
        let broken = path.names.iter().find(|name| paths.is_broken(name));
        let parts = path.names.iter().filter(|name| !paths.has_steps(name));
        let slowest = || parts.filter_map(|name| Some((paths.time(name)?, name))).max().map(|(_, name)| name);
        let is_foreseeable = paths.has_work(name) && path.is_known && broken.is_none();
        Ok(Graph {
            bottleneck: broken.or_else(slowest).cloned(),
            expected_finish: is_foreseeable.then(|| later(now, path.time)),
            critical_path: path.names,
            nodes: paths
                .statuses
                .into_values()
                .map(|status| Node { is_blocked: blocked.contains(&status.name), status })
                .collect(),
            is_truncated: up.is_truncated || down.is_truncated,
            edges,
        })
    }
}

#[derive(Clone, Default)]
struct Path {
    names: Vec<String>,
    time: SignedDuration,
    /// Every part of it has a history to go by.
    is_known: bool,
    is_broken: bool,
}

struct Paths<'a> {
    workflows: &'a BTreeMap<String, Workflow>,
    statuses: BTreeMap<&'a str, WorkflowStatus>,
    edges: &'a BTreeSet<(String, String)>,
    now: Timestamp,
    is_live: bool,
    known: BTreeMap<String, Option<Path>>,
}

impl<'a> Paths<'a> {
    fn before(&self, name: &str) -> Vec<&'a str> {
        self.edges.iter().filter(|(_, to)| to == name).map(|(from, _)| from.as_str()).collect()
    }

    fn is_step_of(&self, step: &str, name: &str) -> bool {
        self.workflows[step].links().contains(&(LinkKind::StepOf, name.to_owned()))
    }

    fn has_steps(&self, name: &str) -> bool {
        self.before(name).into_iter().any(|before| self.is_step_of(before, name))
    }

    fn is_broken(&self, name: &str) -> bool {
        let status = &self.statuses[name];
        status.health == Health::Degraded && status.state != State::Complete
    }

    /// It is under way, or must run again because something that it waits for has begun since it last did.
    fn has_work(&self, name: &str) -> bool {
        let mut seen = BTreeSet::from([name]);
        let mut queue = vec![name];
        let last = self.workflows[name].current().map(|run| run.at);
        while let Some(next) = queue.pop() {
            let run = self.workflows[next].current();
            if run.is_some_and(|run| run.is_under_way() && next == name || Some(run.began) > last) {
                return true;
            }
            queue.extend(self.before(next).into_iter().filter(|name| seen.insert(name)));
        }
        false
    }

    /// The time that it has left, or that it usually takes if nothing is under way.
    fn time(&self, name: &str) -> Option<SignedDuration> {
        let workflow = &self.workflows[name];
        match workflow.current().filter(|run| run.is_under_way()) {
            Some(_) => Some(workflow.expected_finish(self.now)?.duration_since(self.now)),
            None if self.is_live && !self.has_work(name) => Some(SignedDuration::ZERO),
            None => Some(workflow.usual()?.median),
        }
    }

    fn longest(&mut self, name: &str) -> Path {
        if let Some(known) = self.known.get(name) {
            // None is a cycle, which is cut here.
            return known.clone().unwrap_or_default();
        }
        self.known.insert(name.to_owned(), None);
        let before: Vec<Path> = self.before(name).into_iter().map(|before| self.longest(before)).collect();
        let longest = before.into_iter().max_by_key(|path| (path.is_broken, !path.is_known, path.time));
        let mut path = longest.unwrap_or(Path { is_known: true, ..Path::default() });
        let own = self.time(name);
        // A workflow's own time includes that of its steps.
        let is_container = path.names.last().is_some_and(|last| self.is_step_of(last, name));
        path.time = match is_container {
            true => path.time.max(own.unwrap_or_default()),
            false => path.time.saturating_add(own.unwrap_or_default()),
        };
        path.is_known &= own.is_some() || is_container;
        path.is_broken |= self.is_broken(name);
        path.names.push(name.to_owned());
        self.known.insert(name.to_owned(), Some(path.clone()));
        path
    }

    fn blocked(&self) -> BTreeSet<String> {
        let mut queue: Vec<&str> =
            self.statuses.keys().copied().filter(|name| self.is_broken(name)).collect();
        let mut blocked = BTreeSet::new();
        while let Some(name) = queue.pop() {
            let after = self.edges.iter().filter(|(from, to)| from == name && blocked.insert(to.clone()));
            queue.extend(after.map(|(_, to)| to.as_str()));
        }
        blocked
    }
}
