//! Taking payloads in: each is parsed within the memory budget, and its events are ingested.

use crate::ingest::group_by_workflow;
use crate::{Admission, Result, Supervisor};

impl Supervisor {
    /// Reserves memory for a payload of this size, before it is read. Hold the result until it has been ingested.
    pub fn admit(&self, bytes: usize) -> Result<Admission> {
        self.payload_budget.admit(bytes)
    }

    /// The largest payload that the memory budget allows.
    pub fn max_payload(&self) -> usize {
        self.payload_budget.max_payload
    }

    /// Reads a payload and stores its events, within the memory budget. Returns how many there were.
    pub async fn receive(&self, format: &str, payload: &[u8]) -> Result<usize> {
        let _room = self.admit(payload.len())?;
        self.receive_admitted(format, payload).await
    }

    /// [`Self::receive`], for a caller that holds an [`Admission`] or has a limit of its own.
    pub async fn receive_admitted(&self, format: &str, payload: &[u8]) -> Result<usize> {
        let source = self.source(format)?.clone();
        let _guard = self.reading.lock().await;
        let bytes = payload.to_vec();
        let now = self.now();
        let read = move || {
            let mut events = source.read(&bytes, now)?;
            if source.name() == "event" {
                // One source's secret must not set off the runbooks of another.
                let known = crate::sources::built_in();
                let is_other = |name: &str| name != "event" && known.iter().any(|other| other.name() == name);
                for event in events.iter_mut().filter(|event| is_other(&event.source)) {
                    event.source = format!("event:{}", event.source);
                }
            }
            group_by_workflow(events, now)
        };
        let (count, updates) = self.detector_thread.run(move |_| read()).await?;
        if count == 0 {
            self.drop_deleted_branch(format, payload).await?;
        }
        self.update(updates).await.map(|()| count)
    }
}
