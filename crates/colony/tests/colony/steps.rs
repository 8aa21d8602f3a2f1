//! Steps that the tests of several roles take.

use hivewright_colony::TaskRequest;
use hivewright_colony::queen::Report;
use hivewright_core::case::{Case, Split};
use hivewright_core::chat::Request;
use hivewright_core::skill::Skill;
use hivewright_core::task::{Origin, Task};
use hivewright_model::Fault;

use crate::hive::{Answer, Hive, fault, person, skill};

pub(crate) fn task_request(goal: &str) -> TaskRequest {
    let mut request = TaskRequest { skill: Some("sort".into()), ..TaskRequest::default() };
    request.brief.input.text = goal.into();
    request
}

/// The first of these numbered texts that falls on this side of the split.
pub(crate) fn first_on(side: Split, text: impl Fn(usize) -> String) -> String {
    (0..).map(text).find(|text| Split::of(text) == side).unwrap()
}

/// Follows `script` for so many calls, and then fails in a way that ends the job.
pub(crate) fn failing_after(
    answers: usize,
    mut script: impl FnMut(&Request) -> Answer + Send + 'static,
) -> impl FnMut(&Request) -> Answer + Send + 'static {
    let mut calls = 0;
    move |request| {
        calls += 1;
        if calls > answers { fault(Fault::Setup) } else { script(request) }
    }
}

impl Hive {
    /// Runs a task for one of an application's end users.
    pub(crate) async fn run_for(&self, user: &str, goal: &str) -> Task {
        let origin = Origin { user: Some(user.into()), ..Origin::default() };
        self.colony.scout().enqueue_from(task_request(goal), origin).await.unwrap();
        self.colony.worker().work_next().await.unwrap().unwrap()
    }

    /// Proposes `candidate`, and replays it against the live version.
    pub(crate) async fn replay(&self, candidate: Skill) -> Report {
        self.colony.replayer().replay(&self.propose(candidate).await).await.unwrap()
    }

    pub(crate) async fn import_cases(&self, cases: &[Case]) {
        self.colony.store().import_cases("sort", cases, &person(), "test").await.unwrap();
    }

    /// Adds a second skill, with the same cases as `sort`.
    pub(crate) async fn add_skill(&self, name: &str, instructions: &str) {
        let store = self.colony.store();
        store.add_skill(&Skill { name: name.into(), ..skill(instructions) }, &[], &person()).await.unwrap();
        store.import_cases(name, &store.cases("sort", None).await.unwrap(), &person(), "test").await.unwrap();
    }
}
