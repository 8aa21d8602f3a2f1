//! What happened in a task. Entries are only appended, and the state at any point is what those before it add up to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::chat::{Reply, ToolCall};
use crate::plan::Plan;
use crate::toolkit::{Attachment, Effect, Snapshot};
use crate::{Digest, Score};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Entry {
    /// The tools and limits that the task began with. Its record means nothing under others.
    Terms {
        terms: String,
        /// Of the Worker's way of working when the task began.
        #[serde(default)]
        revision: u32,
    },
    /// A plan that is to be followed.
    Plan {
        plan: Plan,
    },
    /// A model's reply: its action.
    Reply(Reply),
    /// The model could not take the request, for this reason.
    Refusal {
        reason: String,
    },
    /// A call gave no result. A later run makes it again, unless the task's time ran out.
    Failure {
        reason: String,
        elapsed_ms: u64,
        is_out_of_time: bool,
    },
    /// A call with outside effects is about to start. With no observation after it, its outcome is unknown.
    Intent {
        call: ToolCall,
    },
    Observation(Observation),
    Check {
        command: String,
        passed: bool,
        output: String,
        #[serde(default)]
        elapsed_ms: u64,
    },
    Reward {
        score: Score,
    },
}

impl Entry {
    /// How long the call or check took.
    pub fn elapsed_ms(&self) -> u64 {
        match self {
            Self::Reply(reply) => reply.latency_ms,
            Self::Observation(seen) => seen.elapsed_ms,
            Self::Failure { elapsed_ms, .. } | Self::Check { elapsed_ms, .. } => *elapsed_ms,
            _ => 0,
        }
    }
}

/// The lane of this `name` in a task's attempt of this `number`, from 1.
pub fn lane(number: u32, name: &str) -> String {
    if number > 1 { format!("{name} (attempt {number})") } else { name.to_owned() }
}

/// The number of the attempt that a lane belongs to.
pub(crate) fn attempt_of(lane: &str) -> u32 {
    lane.rsplit_once("(attempt ").and_then(|(_, number)| number.strip_suffix(')')?.parse().ok()).unwrap_or(1)
}

/// An entry and its place. Each step, round of checks and plan has a log of its own, named by `lane`, since some run side by side.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub lane: String,
    pub position: u32,
    #[serde(flatten)]
    pub entry: Entry,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub call: ToolCall,
    pub effect: Effect,
    pub ok: bool,
    pub output: String,
    pub changes: Changes,
    pub elapsed_ms: u64,
}

/// Files that were written, or deleted (`None`). Their bytes are stored once, by hash.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes(pub BTreeMap<String, Option<Attachment>>);

impl Changes {
    pub fn between(old: &Snapshot, new: &Snapshot) -> Self {
        let differing = old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path));
        Self(differing.map(|path| (path.clone(), new.get(path).cloned())).collect())
    }

    pub fn apply_to(&self, files: &mut Snapshot) {
        for (path, file) in &self.0 {
            match file {
                Some(file) => files.insert(path.clone(), file.clone()),
                None => files.remove(path),
            };
        }
    }

    /// A file that both change, and differently.
    pub fn clash(&self, other: &Self) -> Option<&str> {
        self.0
            .iter()
            .find(|(path, file)| other.0.get(*path).is_some_and(|theirs| theirs != *file))
            .map(|(path, _)| path.as_str())
    }
}

impl ToolCall {
    /// The same for calls that ask the same thing, however their JSON is laid out.
    pub fn fingerprint(&self) -> Digest {
        let mut arguments =
            serde_json::from_str(&self.arguments).unwrap_or_else(|_| serde_json::json!(self.arguments));
        arguments.sort_all_objects();
        Digest::of_parts([self.name.as_str(), &arguments.to_string()])
    }
}
