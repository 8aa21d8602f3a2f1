//! The sentence encoders that a process can use, and what it remembers of them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hashlink::LruCache;
use hivewright_core::{Digest, Invalid, invalid};
use hivewright_model::EncoderClient;
use parking_lot::Mutex;

use crate::Error;

/// Enough for the rows of one fit.
const MOST_REMEMBERED: usize = 16_384;
/// After an encoder has failed a request, others go without it for this long.
const REST: Duration = Duration::from_secs(10);

pub(crate) type Vector = Arc<[f32]>;

/// Connects an encoder by its name, once for each.
pub type ConnectEncoder = Arc<dyn Fn(&str) -> Result<Arc<EncoderClient>, Invalid> + Send + Sync>;

pub struct Encoders {
    /// The one for new students and pools. A version names its own.
    usual: Option<String>,
    connect: ConnectEncoder,
    remembered: Mutex<LruCache<Digest, Vector>>,
    failures: Mutex<Vec<(String, Instant)>>,
}

impl Encoders {
    pub fn new(usual: Option<String>, connect: ConnectEncoder) -> Self {
        Self {
            usual,
            connect,
            remembered: Mutex::new(LruCache::new(MOST_REMEMBERED)),
            failures: Mutex::default(),
        }
    }

    pub(crate) fn usual(&self) -> Option<&str> {
        self.usual.as_deref()
    }

    pub(crate) fn client(&self, name: &str) -> Result<Arc<EncoderClient>, Invalid> {
        (self.connect)(name)
    }

    pub(crate) fn recall(&self, key: &Digest) -> Option<Vector> {
        self.remembered.lock().get(key).cloned()
    }

    pub(crate) fn remember(&self, key: Digest, vector: Vector) {
        self.remembered.lock().insert(key, vector);
    }

    pub(crate) fn rest(&self, name: &str, error: &Error) {
        tracing::warn!("going without the encoder {name} for {} s: {error}", REST.as_secs());
        self.failures.lock().push((name.to_owned(), Instant::now()));
    }

    pub(crate) fn is_resting(&self, name: &str) -> bool {
        let mut failures = self.failures.lock();
        failures.retain(|(_, at)| at.elapsed() < REST);
        failures.iter().any(|(failed, _)| failed == name)
    }
}

impl Default for Encoders {
    fn default() -> Self {
        Self::new(None, Arc::new(|name| Err(invalid!("the encoder {name} is not set up here"))))
    }
}
