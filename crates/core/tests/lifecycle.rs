use hivewright_core::gate::Verdict::{Inconclusive, Passed, Rejected};
use hivewright_core::lifecycle::Event::{self, *};
use hivewright_core::lifecycle::Grounds::{Override, Proof};
use hivewright_core::lifecycle::{CandidateState, transition};
use hivewright_core::text::word;

/// A row for each event and a column for each of `CandidateState::ALL`. `-` is a refusal, and `waits` is `awaiting_approval`.
#[rustfmt::skip]
const TABLE: [(Event, &str); 16] = [
    //                        proposed     validated    inconclusive rejected     canary       waits        promoted    rolled_back
    (Replayed(Passed),       "validated    validated    validated    validated    canary       waits        -           validated"),
    (Replayed(Rejected),     "rejected     rejected     rejected     rejected     canary       waits        -           rejected"),
    (Replayed(Inconclusive), "inconclusive inconclusive inconclusive inconclusive canary       waits        -           inconclusive"),
    (Raced(Passed),          "validated    -            validated    -            -            -            -           -"),
    (Raced(Rejected),        "rejected     -            rejected     -            -            -            -           -"),
    (Raced(Inconclusive),    "inconclusive -            inconclusive -            -            -            -           -"),
    (Reject,                 "rejected     rejected     rejected     rejected     rejected     rejected     -           rejected"),
    (StartCanary(Proof),     "-            canary       -            -            canary       canary       -           -"),
    (StartCanary(Override),  "canary       canary       canary       canary       canary       canary       -           canary"),
    (AskApproval,            "-            waits        -            -            waits        waits        -           -"),
    (AllowTrial,             "-            -            -            -            -            proposed     -           -"),
    (Lapse,                  "-            -            -            -            inconclusive inconclusive -           -"),
    (Promote(Proof),         "-            promoted     -            -            promoted     promoted     -           -"),
    (Promote(Override),      "promoted     promoted     promoted     promoted     promoted     promoted     -           promoted"),
    (Reinstate,              "-            -            -            -            -            -            promoted    -"),
    (RollBack,               "-            -            -            -            rolled_back  rolled_back  rolled_back -"),
];

#[test]
fn every_event_in_every_state_leads_where_the_table_says() {
    for (event, row) in TABLE {
        let cell = |state| {
            transition(state, event)
                .map_or("-".into(), |next| word(&next).replace("awaiting_approval", "waits"))
        };
        assert_eq!(
            Vec::from(CandidateState::ALL.map(cell)),
            Vec::from_iter(row.split_whitespace()),
            "{event:?}"
        );
    }
}
