//! The memory budget. Workflows live in the store, so memory holds only payloads that wait (a sixteenth of the
//! budget), the one that is being read (up to a third), detectors (a quarter), and the batch being worked on.

use std::sync::Arc;

use jiff::Timestamp;
use lru::LruCache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::schedule::moment;
use crate::workflow::Point;
use crate::{Detector, Error, Result};

const MIB: usize = 1 << 20;
/// The budget over the largest payload, which takes up to twenty times its size once it is parsed.
const PAYLOAD_SHARE: usize = 64;
/// How many of the largest payloads may wait.
const WAITING: usize = 4;
/// What a request costs however small it is.
const MIN_PAYLOAD: u32 = 2048;
/// A series gets no detector until it has this many values, since most short-lived workflows never will.
const MIN_POINTS: usize = 5;
/// A detector's key and its place in the cache.
const ENTRY_BYTES: usize = 700;

pub(crate) struct PayloadBudget {
    room: Arc<Semaphore>,
    pub(crate) max_payload: usize,
}

/// Room for one payload, given back when this is dropped.
pub struct Admission {
    held: OwnedSemaphorePermit,
    most: usize,
}

impl Admission {
    /// Makes the room `bytes` in all, for a payload that is still arriving.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.most {
            return Err(Error::TooLarge(self.most));
        }
        let more = bytes.saturating_sub(self.held.num_permits()) as u32;
        let more =
            self.held.semaphore().clone().try_acquire_many_owned(more).map_err(|_| Error::Overloaded)?;
        self.held.merge(more);
        Ok(())
    }
}

impl PayloadBudget {
    pub(crate) fn new(memory_mb: u32) -> Self {
        let max_payload = memory_mb as usize * MIB / PAYLOAD_SHARE;
        Self { room: Arc::new(Semaphore::new(max_payload * WAITING)), max_payload }
    }

    pub(crate) fn admit(&self, bytes: usize) -> Result<Admission> {
        let held = self.room.clone().try_acquire_many_owned(MIN_PAYLOAD).map_err(|_| Error::Overloaded)?;
        let mut room = Admission { held, most: self.max_payload };
        room.grow(bytes).map(|()| room)
    }
}

type DetectorFactory = Box<dyn Fn() -> Box<dyn Detector> + Send>;

/// A detector for each series that was heard from lately.
pub(crate) struct Detectors {
    make: DetectorFactory,
    cache: LruCache<(String, String), CachedDetector>,
    room: usize,
    used: usize,
}

struct CachedDetector {
    detector: Box<dyn Detector>,
    until: Timestamp,
    bytes: usize,
}

impl Detectors {
    pub(crate) fn new(memory_mb: u32, make: DetectorFactory) -> Self {
        Self { make, cache: LruCache::unbounded(), room: memory_mb as usize * MIB / 4, used: 0 }
    }

    /// Shows the series' detector the values that it has not seen, and describes the last if that is unusual.
    /// A detector that was evicted, or lost with its process, thus starts again from the stored values.
    pub(crate) fn observe(&mut self, workflow: &str, metric: &str, points: &[Point]) -> Option<String> {
        let &(at, value) = points.last().filter(|_| points.len() >= MIN_POINTS)?;
        let new = || CachedDetector { detector: (self.make)(), until: Timestamp::MIN, bytes: 0 };
        let cached = self.cache.get_or_insert_mut((workflow.to_owned(), metric.to_owned()), new);
        let mut is_unusual = false;
        for &(at, value) in &points[points.partition_point(|point| point.0 <= cached.until)..] {
            is_unusual = cached.detector.observe(at, value).anomaly;
            cached.until = at;
        }
        let bytes = cached.detector.footprint() + ENTRY_BYTES;
        self.used = self.used + bytes - std::mem::replace(&mut cached.bytes, bytes);
        while self.used > self.room
            && let Some((_, evicted)) = self.cache.pop_lru()
        {
            self.used -= evicted.bytes;
        }
        is_unusual.then(|| {
            let before = points[..points.len() - 1].iter().map(|point| point.1);
            let low = before.clone().fold(f64::MAX, f64::min);
            let high = before.fold(f64::MIN, f64::max);
            format!("{metric} was {value} at {}, after values from {low} to {high}", moment(at))
        })
    }
}
