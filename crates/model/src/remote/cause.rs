//! Why a call failed or a model stopped, in terms that are the same for every provider.

use crate::Fault;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Unreachable,
    Slow,
    Busy,
    Overloaded,
    RateLimit,
    Garbled,
    Key,
    Credit,
    NotFound,
    Moved,
    Unsupported,
    /// The request has something that this kind of provider cannot be given.
    Unsendable,
    Overflow,
    /// The model used its whole output limit on reasoning.
    OutputLimit,
    Empty,
    Filter,
    Schema,
    /// The server could not parse the call that its own model wrote.
    BadCall,
    NoTools,
    NoMedia,
}

impl Cause {
    pub(super) fn fault(self) -> Fault {
        use Cause::*;
        match self {
            Unreachable | Slow | Busy | Overloaded | RateLimit | Garbled => Fault::Outage,
            Key | Credit | NotFound | Moved | Unsupported | NoTools => Fault::Setup,
            Unsendable | Overflow | OutputLimit | Empty | Filter | Schema | BadCall | NoMedia => {
                Fault::Prompt
            }
        }
    }

    /// OpenAI's word for it, on which clients branch.
    pub(super) fn code(self) -> Option<&'static str> {
        match self {
            Self::Overflow => Some("context_length_exceeded"),
            Self::Credit => Some("insufficient_quota"),
            Self::RateLimit => Some("rate_limit_exceeded"),
            Self::Filter => Some("content_filter"),
            Self::Overloaded => Some("overloaded"),
            _ => None,
        }
    }
}

/// A reason for stopping, other than having finished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    CutShort,
    Filtered,
    BrokeOff,
    /// The server held a malformed call back, which would otherwise pass for an empty reply.
    WithheldCall,
    /// No retry can help, though the status is 200.
    Rejected,
    /// The reply does not fit the schema, and is to be discarded with its calls.
    OffSchema,
}
