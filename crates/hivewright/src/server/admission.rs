//! Admission by bytes in flight: a request is charged for the memory that its body will take, until it ends.
//!
//! The charge is an estimate from above. Text is copied several times on its way to a model and into the store, and
//! each value of parsed JSON takes many times the bytes that spell it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;
use prometheus_client::metrics::counter::Counter;

use super::problem::Problem;

/// A request that is charged more than this is large, and may not take the last quarter of the memory.
const SMALL: usize = 2 << 20;
/// What one value of JSON takes, in all the copies that are made of it. The worst that was measured is a schema of many
/// small objects on its way to Anthropic.
const BYTES_A_VALUE: usize = 800;
const RETRY_SECONDS: u64 = 1;

pub(super) struct Admission {
    limit: usize,
    held: AtomicUsize,
    pub(super) refused: Counter,
}

/// One request's share of the memory, which is given back when this is dropped.
pub(super) struct Room {
    admission: Arc<Admission>,
    size: usize,
}

impl Admission {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, held: AtomicUsize::new(0), refused: Counter::default() }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn held(&self) -> usize {
        self.held.load(Ordering::Relaxed)
    }

    pub(super) fn empty_room(self: &Arc<Self>) -> Room {
        Room { admission: self.clone(), size: 0 }
    }
}

impl Room {
    /// Refuses with 429 what does not fit now, and with 413 what never would.
    pub(super) fn grow_to(&mut self, size: usize) -> Result<(), Problem> {
        let Admission { limit, held, refused } = &*self.admission;
        let Some(more) = size.checked_sub(self.size).filter(|more| *more > 0) else { return Ok(()) };
        let ceiling = if size > SMALL { limit / 4 * 3 } else { *limit };
        let within = |held: usize| held.checked_add(more).filter(|total| *total <= ceiling);
        if held.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within).is_ok() {
            self.size = size;
            return Ok(());
        }
        refused.inc();
        if size <= ceiling {
            let detail = "other requests hold the memory that this one needs; try again shortly, or raise \
                          [server] request_memory_mb";
            return Err(Problem::too_many(detail, RETRY_SECONDS));
        }
        let needs = size.div_ceil(1 << 20);
        let most = ceiling >> 20;
        let detail = format!(
            "this body would take about {needs} MiB of memory, and one request may have {most}; send less, or raise \
             [server] request_memory_mb"
        );
        Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail))
    }

    /// Adds what parsing `json` will take beyond its text.
    pub(super) fn grow_for_values(&mut self, json: &[u8]) -> Result<(), Problem> {
        self.grow_to(self.size.saturating_add(values(json).saturating_mul(BYTES_A_VALUE)))
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.admission.held.fetch_sub(self.size, Ordering::Relaxed);
    }
}

/// About how many keys and values `json` has, without parsing it. A list or an object starts with room for several.
fn values(json: &[u8]) -> usize {
    let mut count = 0;
    let mut rest = json;
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b',' | b':' => count += 1,
            b'[' | b'{' => count += 3,
            b'"' => rest = after_string(rest),
            _ => {}
        }
    }
    count
}

fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn take(admission: &Arc<Admission>, size: usize) -> Result<Room, u16> {
        let mut room = admission.empty_room();
        room.grow_to(size).map(|()| room).map_err(|problem| problem.status)
    }

    #[test]
    fn large_requests_leave_a_quarter_for_small_ones() {
        let admission = Arc::new(Admission::new(16 * MIB));
        let large = take(&admission, 12 * MIB).unwrap();
        assert_eq!(take(&admission, 3 * MIB).err(), Some(429));
        let small = [(); 4].map(|()| take(&admission, MIB).unwrap());
        assert_eq!(take(&admission, 1).err(), Some(429));
        drop((large, small));
        assert_eq!(admission.held(), 0);
        assert_eq!(take(&admission, 13 * MIB).err(), Some(413));
    }

    #[test]
    fn punctuation_in_a_string_is_not_a_value() {
        assert_eq!(values(br#"["a,b:{", "\",[\\", 0]"#), values(b"[1, 2, 0]"));
        assert_eq!(values(br#"[0,"never closed, \"#), 4);
    }
}
