//! Noticing that a student's agreement has fallen, whenever that begins.
//!
//! This is Page's CUSUM test, for several sizes of fall at once. Each sum gains the log-likelihood ratio of an audit
//! under a fallen agreement and under the promised one, and never goes below zero, so a long good record buys no
//! patience. It holds however the share of audits is varied, as long as that depends only on earlier audits.

/// As shares of the promised agreement.
const FALLS: [f64; 3] = [0.05, 0.15, 0.45];
/// The logarithm of 2,000.
const SHOWN: f64 = 7.6;
/// For the smallest fall, which two disagreements close together pass.
const SUSPECTED: f64 = 1.0;
/// How many times as much is audited while a drift is suspected.
const CLOSER_LOOK: f64 = 10.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Drift {
    Unseen,
    Suspected,
    /// With the audits since it most likely began, and how many of those agreed.
    Shown {
        audited: usize,
        agreed: usize,
    },
}

impl Drift {
    /// `audits` say, oldest first, whether the model agreed with the student, as it should `promise` of the time.
    pub fn weigh(promise: f64, audits: &[bool]) -> Self {
        let mut sums = FALLS.map(|_| (0.0, 0));
        for (position, &agreed) in audits.iter().enumerate() {
            for ((sum, start), fall) in sums.iter_mut().zip(FALLS) {
                let ratio = if agreed { 1.0 - fall } else { 1.0 + fall * promise / (1.0 - promise) };
                *sum += ratio.ln();
                if *sum <= 0.0 {
                    *sum = 0.0;
                    *start = position + 1;
                } else if *sum >= SHOWN {
                    let since = &audits[*start..];
                    return Self::Shown {
                        audited: since.len(),
                        agreed: since.iter().filter(|it| **it).count(),
                    };
                }
            }
        }
        if sums[0].0 >= SUSPECTED { Self::Suspected } else { Self::Unseen }
    }

    /// The share of the student's answers to audit next.
    pub fn share(self, usual: f64) -> f64 {
        if self == Self::Unseen { usual } else { (usual * CLOSER_LOOK).min(1.0) }
    }
}
