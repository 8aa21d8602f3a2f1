//! Every test runs on SQLite, and on the PostgreSQL server that `scripts/test` starts.
#![allow(clippy::unwrap_used)]

use futures::future::join_all;
use hivewright_core::brief::Brief;
use hivewright_core::budget::{Limit, Spend, Usd};
use hivewright_core::candidate::CandidateState;
use hivewright_core::case::{Case, Split};
use hivewright_core::chat::{Reply, ToolCall};
use hivewright_core::evidence::{Graded, Pair};
use hivewright_core::gate::{Finding, Outcome, Rules, Trial};
use hivewright_core::skill::Skill;
use hivewright_core::task::{Feedback, Handling, Task, TaskStatus, Work};
use hivewright_core::trajectory::{Entry, Record};
use hivewright_core::{Digest, Score, TaskId};
use hivewright_store::{
    Account, Actor, Candidate, Claim, Imported, JournalKey, Question, Standing, Store, Version, Warrant,
};
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

/// An empty database.
struct Database {
    url: String,
    folder: tempfile::TempDir,
}

impl Database {
    fn sqlite() -> Self {
        let folder = tempfile::Builder::new().prefix("odd name? #").tempdir().unwrap();
        let path = folder.path().join("state.db").display().to_string();
        Self {
            url: format!("sqlite://{}", path.replace('?', "%3F").replace('#', "%23").replace(' ', "%20")),
            folder,
        }
    }

    async fn postgres() -> Self {
        let server = std::env::var("HIVEWRIGHT_TEST_POSTGRES").expect("scripts/test sets this");
        let name = TaskId::generate();
        Self { url: format!("{server}/postgres"), ..Self::sqlite() }
            .run(&format!("CREATE DATABASE {name}"))
            .await
            .unwrap();
        Self { url: format!("{server}/{name}"), ..Self::sqlite() }
    }

    fn is_sqlite(&self) -> bool {
        self.url.starts_with("sqlite")
    }

    async fn try_open(&self) -> Result<Store, hivewright_store::StoreError> {
        if self.is_sqlite() {
            Store::sqlite(&self.folder.path().join("state.db")).await
        } else {
            Store::postgres(&self.url).await
        }
    }

    /// The store, with the skill `triage` in it.
    async fn open(&self) -> (Store, Version) {
        let store = self.try_open().await.unwrap();
        let version = store.add_skill(&skill("one"), &[], &person()).await.unwrap();
        (store, version)
    }

    /// Runs SQL behind the store's back.
    async fn run(&self, sql: &str) -> Result<(), sqlx::Error> {
        sqlx::any::install_default_drivers();
        let mut connection = AnyConnection::connect(&self.url).await?;
        sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).execute(&mut connection).await.map(drop)
    }

    async fn unlock_audit(&self) {
        let sqlite = "DROP TRIGGER audit_no_update; DROP TRIGGER audit_no_delete";
        self.run(if self.is_sqlite() { sqlite } else { "DROP TRIGGER audit_no_change ON audit" })
            .await
            .unwrap();
    }
}

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $test() { super::$test(super::Database::sqlite()).await }
        )*}
        mod postgres {$(
            #[tokio::test]
            #[ignore = "needs the server that scripts/test starts"]
            async fn $test() { super::$test(super::Database::postgres().await).await }
        )*}
    };
}

on_both!(
    processes_may_create_the_store_together,
    a_newer_store_is_refused,
    the_audit_log_and_versions_refuse_changes,
    verification_finds_an_edited_row,
    verification_finds_removed_rows,
    concurrent_changes_keep_one_chain,
    altered_content_is_never_served,
    only_a_matching_proof_or_a_persons_reason_promotes,
    a_candidate_is_promoted_once,
    rollback_keeps_the_history,
    importing_twice_adds_nothing,
    a_correction_outranks_files_and_ratings,
    a_withdrawn_rating_withdraws_its_answer,
    a_task_ends_once,
    a_worker_that_lost_its_claim_cannot_write,
    the_strongest_goes_first_but_nothing_starves,
    each_task_is_claimed_once,
    feedback_strengthens_or_weakens_a_skills_next_tasks,
    an_answer_holds_only_for_the_question_that_was_asked,
    concurrent_reservations_never_pass_the_limit,
    settling_returns_the_unused_part_and_keeps_the_reply,
    each_new_replay_is_a_further_attempt,
    an_unfinished_evolution_is_resumed,
);

fn person() -> Actor {
    Actor::Person("tester".into())
}

fn skill(instructions: &str) -> Skill {
    Skill { name: "triage".into(), instructions: instructions.into(), ..Skill::default() }
}

fn case(input: &str, expected: &str) -> Case {
    Case::new(input, Some(expected)).unwrap()
}

async fn propose(store: &Store, base: &Version, instructions: &str) -> Candidate {
    store.propose(base, &skill(instructions), &[], None, &person()).await.unwrap()
}

async fn force(store: &Store, candidate: &Candidate) -> Version {
    store.promote(&candidate.id, &Warrant::Override("urgent".into()), &person()).await.unwrap()
}

async fn validate(store: &Store, base: &Version, candidate: &Candidate) -> Warrant {
    let mut trial = Trial::new(base.digest.clone(), candidate.digest.clone(), Rules::default(), 1);
    let outcome = |score| Some(Outcome { score, cost: 1.0, latency_ms: 1.0 });
    (0..20).for_each(|_| trial.record(outcome(Score::ZERO), outcome(Score::ONE)));
    let Finding::Passed(proof) = trial.finding() else { panic!("it should pass") };
    store.decide(&candidate.id, CandidateState::Validated, &Actor::Queen, "passed").await.unwrap();
    Warrant::Proof(proof, "20 pairs".into())
}

fn task(goal: &str, priority: u8) -> Task {
    Task {
        id: TaskId::generate(),
        status: TaskStatus::Queued,
        skill: "triage".into(),
        version: 1,
        reason: String::new(),
        choosing: Default::default(),
        model: "test/model".into(),
        brief: Brief { goal: goal.into(), ..Brief::default() },
        handling: Handling { priority, ..Handling::default() },
        work: Work::default(),
        deliverables: Vec::new(),
        created_at: jiff::Timestamp::now(),
    }
}

fn answered(task: &Task, output: &str) -> Task {
    Task {
        status: TaskStatus::Succeeded,
        work: Work { output: Some(output.into()), ..Work::default() },
        ..task.clone()
    }
}

async fn claimed(store: &Store, goal: &str) -> Claim {
    store.submit(&task(goal, 3), Some("first")).await.unwrap().unwrap()
}

async fn finished_task(store: &Store, goal: &str) -> Task {
    let claim = claimed(store, goal).await;
    store.hand_back(&claim, answered(&claim.task, "answer")).await.unwrap()
}

fn rating(score: f64) -> Feedback {
    Feedback::new(Some(score.try_into().unwrap()), None, None).unwrap()
}

async fn processes_may_create_the_store_together(database: Database) {
    let opened = join_all((0..6).map(|_| database.open())).await;
    assert_eq!(opened[0].0.audit(10).await.unwrap().len(), 1);
}

async fn a_newer_store_is_refused(database: Database) {
    database.open().await;
    database.run("INSERT INTO migrations VALUES (999)").await.unwrap();
    assert!(database.try_open().await.unwrap_err().to_string().contains("newer Hivewright"));
}

async fn the_audit_log_and_versions_refuse_changes(database: Database) {
    database.open().await;
    for sql in
        ["UPDATE audit SET actor = 'x'", "DELETE FROM audit", "UPDATE versions SET standing = 'proven'"]
    {
        assert!(database.run(sql).await.unwrap_err().to_string().contains("append-only"), "{sql}");
    }
}

async fn verification_finds_an_edited_row(database: Database) {
    let (store, base) = database.open().await;
    propose(&store, &base, "two").await;
    propose(&store, &base, "three").await;
    database.unlock_audit().await;
    for column in ["actor", "action", "subject", "reason", "hash"] {
        assert!(store.verify_audit().await.unwrap().valid);
        database.run(&format!("UPDATE audit SET {column} = 'x' || {column} WHERE seq = 2")).await.unwrap();
        assert_eq!(store.verify_audit().await.unwrap().broken_at, Some(2), "{column}");
        database
            .run(&format!("UPDATE audit SET {column} = SUBSTR({column}, 2) WHERE seq = 2"))
            .await
            .unwrap();
    }
    database.run("UPDATE audit SET at = at + 1 WHERE seq = 1").await.unwrap();
    assert_eq!(store.verify_audit().await.unwrap().broken_at, Some(1));
}

async fn verification_finds_removed_rows(database: Database) {
    let (store, base) = database.open().await;
    for text in ["two", "three", "four"] {
        propose(&store, &base, text).await;
    }
    database.unlock_audit().await;
    for seq in [4, 2] {
        database.run(&format!("DELETE FROM audit WHERE seq = {seq}")).await.unwrap();
        assert_eq!(store.verify_audit().await.unwrap().broken_at, Some(seq));
    }
}

async fn concurrent_changes_keep_one_chain(database: Database) {
    let (store, base) = database.open().await;
    let texts: Vec<String> = (0..30).map(|n| format!("text {n}")).collect();
    join_all(texts.iter().map(|text| propose(&store, &base, text))).await;
    let verification = store.verify_audit().await.unwrap();
    assert_eq!((verification.valid, verification.entries), (true, 31));
}

async fn altered_content_is_never_served(database: Database) {
    let (store, base) = database.open().await;
    assert_eq!(store.skill(&base.digest).await.unwrap(), skill("one"));
    let other = propose(&store, &base, "two").await.digest;
    database
        .run(&format!("UPDATE blobs SET bytes = (SELECT bytes FROM blobs WHERE digest = '{other}')"))
        .await
        .unwrap();
    assert!(store.skill(&base.digest).await.unwrap_err().to_string().contains("altered"));
}

async fn only_a_matching_proof_or_a_persons_reason_promotes(database: Database) {
    let (store, base) = database.open().await;
    let (first, second) = (propose(&store, &base, "two").await, propose(&store, &base, "three").await);
    let (first_proof, second_proof) =
        (validate(&store, &base, &first).await, validate(&store, &base, &second).await);
    assert!(store.promote(&second.id, &first_proof, &person()).await.is_err(), "another candidate's proof");
    assert!(store.promote(&first.id, &Warrant::Override("why not".into()), &Actor::Worm).await.is_err());
    assert!(store.promote(&first.id, &Warrant::Override(" ".into()), &person()).await.is_err());

    let promoted = store.promote(&first.id, &first_proof, &person()).await.unwrap();
    assert_eq!((promoted.version, promoted.standing, &promoted.digest), (2, Standing::Proven, &first.digest));
    assert!(store.promote(&second.id, &second_proof, &person()).await.is_err(), "proved against version 1");
    assert_eq!(force(&store, &second).await.standing, Standing::Unproven);
}

async fn a_candidate_is_promoted_once(database: Database) {
    let (store, base) = database.open().await;
    let candidate = propose(&store, &base, "two").await;
    let (proof, actor) = (validate(&store, &base, &candidate).await, person());
    let results = join_all((0..4).map(|_| store.promote(&candidate.id, &proof, &actor))).await;
    assert_eq!(results.iter().flatten().count(), 1);
    assert_eq!(store.history("triage").await.unwrap().len(), 2);
}

async fn rollback_keeps_the_history(database: Database) {
    let (store, base) = database.open().await;
    let second = propose(&store, &base, "two").await;
    force(&store, &second).await;
    assert_eq!(store.roll_back("triage", None, &person(), "bad").await.unwrap(), base);
    assert_eq!(store.candidate(&second.id).await.unwrap().state, CandidateState::RolledBack);
    assert!(store.was_turned_down(&base, &skill("two")).await.unwrap());
    assert!(store.roll_back("triage", None, &person(), "again").await.is_err());

    let third = force(&store, &propose(&store, &base, "three").await).await;
    force(&store, &propose(&store, &third, "four").await).await;
    assert!(store.roll_back("triage", Some(2), &person(), "a dead end").await.is_err());
    assert_eq!(store.live_version("triage").await.unwrap().version, 4);
    assert_eq!(store.roll_back("triage", Some(1), &person(), "all bad").await.unwrap(), base);
    assert_eq!(store.history("triage").await.unwrap().len(), 4);
}

async fn importing_twice_adds_nothing(database: Database) {
    let (store, _) = database.open().await;
    let mut cases: Vec<Case> = (0..20).map(|n| case(&format!("환불 '{n}'; --"), "007")).collect();
    let import =
        async |cases: &[Case]| store.import_cases("triage", cases, &person(), "a.csv").await.unwrap();
    assert_eq!(import(&cases).await, Imported { imported: 20, updated: 0, unchanged: 0 });
    assert_eq!(import(&cases).await, Imported { imported: 0, updated: 0, unchanged: 20 });
    cases[3].expected = Some("fixed".into());
    assert_eq!(import(&cases).await, Imported { imported: 0, updated: 1, unchanged: 19 });
    assert_eq!(store.cases("triage", None).await.unwrap(), cases);
    cases.retain(|case| case.split() == Split::Search);
    assert_eq!(store.cases("triage", Some(Split::Search)).await.unwrap(), cases);
}

async fn a_correction_outranks_files_and_ratings(database: Database) {
    let (store, _) = database.open().await;
    let (file, task) = ([case("question", "from the file")], finished_task(&store, "question").await);
    store.import_cases("triage", &file, &person(), "a.csv").await.unwrap();
    assert_eq!(store.add_feedback(&task, rating(1.0), &person()).await.unwrap().expected, file[0].expected);
    let correction = Feedback::new(None, Some("look again"), Some("corrected")).unwrap();
    store.add_feedback(&task, correction, &person()).await.unwrap();
    store.import_cases("triage", &file, &person(), "a.csv").await.unwrap();
    let corrected = Case { note: Some("look again".into()), ..case("question", "corrected") };
    assert_eq!(store.cases("triage", None).await.unwrap(), [corrected]);
}

async fn a_withdrawn_rating_withdraws_its_answer(database: Database) {
    let (store, _) = database.open().await;
    let task = finished_task(&store, "question").await;
    assert_eq!(store.add_feedback(&task, rating(0.9), &person()).await.unwrap().expected.unwrap(), "answer");
    assert_eq!(store.add_feedback(&task, rating(0.1), &person()).await.unwrap().expected, None);
}

async fn a_task_ends_once(database: Database) {
    let (store, _) = database.open().await;
    let claim = claimed(&store, "first").await;
    let done = store.hand_back(&claim, answered(&claim.task, "a NUL \0 survives")).await.unwrap();
    assert_eq!(store.task(&done.id).await.unwrap(), done);
    assert!(store.cancel_task(&done.id, &person()).await.is_err());
    let late = claimed(&store, "second").await;
    store.cancel_task(&late.task.id, &person()).await.unwrap();
    assert!(store.hand_back(&late, answered(&late.task, "too late")).await.is_err());
    assert_eq!(store.tasks(1).await.unwrap()[0].status, TaskStatus::Cancelled);
}

async fn a_worker_that_lost_its_claim_cannot_write(database: Database) {
    let (store, _) = database.open().await;
    let old = claimed(&store, "goal").await;
    let record = Record { lane: "step 1".into(), position: 0, entry: Entry::Reward { score: Score::ONE } };
    assert!(store.claim(&old.task.id, None, "second").await.unwrap().is_none());
    let new = store.claim(&old.task.id, Some("first"), "second").await.unwrap().unwrap();
    assert!(store.append(&old, &record).await.is_err());
    store.append(&new, &record).await.unwrap();
    assert_eq!(store.trajectory(&new.task.id).await.unwrap(), [record]);
    assert!(database.run("UPDATE trajectories SET body = ''").await.is_err());
}

async fn the_strongest_goes_first_but_nothing_starves(database: Database) {
    let (store, _) = database.open().await;
    for (goal, priority) in [("weak", 1), ("a", 3), ("b", 3), ("c", 3), ("urgent", 5), ("d", 3)] {
        store.submit(&task(goal, priority), None).await.unwrap();
    }
    let mut order = Vec::new();
    while let Some(claim) = store.claim_next("worker").await.unwrap() {
        order.push(claim.task.brief.goal);
    }
    assert_eq!(order, ["urgent", "a", "b", "weak", "c", "d"]);
}

async fn each_task_is_claimed_once(database: Database) {
    let (store, _) = database.open().await;
    for n in 0..5 {
        store.submit(&task(&n.to_string(), 3), None).await.unwrap();
    }
    let claims = join_all((0..12).map(|_| store.claim_next("worker"))).await;
    let mut goals: Vec<String> =
        claims.into_iter().filter_map(|claim| Some(claim.unwrap()?.task.brief.goal)).collect();
    goals.sort();
    assert_eq!(goals, ["0", "1", "2", "3", "4"]);
}

async fn feedback_strengthens_or_weakens_a_skills_next_tasks(database: Database) {
    let (store, _) = database.open().await;
    let rated = finished_task(&store, "rated").await;
    let strength_after = async |score| {
        store.add_feedback(&rated, rating(score), &person()).await.unwrap();
        store.submit(&task("next", 3), None).await.unwrap();
        store.jobs(TaskStatus::Queued, 9).await.unwrap().pop().unwrap().strength
    };
    assert!(strength_after(1.0).await > 1.3);
    assert!(strength_after(0.0).await < 1.02);
}

async fn an_answer_holds_only_for_the_question_that_was_asked(database: Database) {
    let (store, _) = database.open().await;
    let claim = claimed(&store, "goal").await;
    let question = |arguments: &str| Question::RiskyCall {
        call: ToolCall { id: "1".into(), name: "pay".into(), arguments: arguments.into() },
    };
    assert_eq!(store.answer(&claim, "here", &question("5")).await.unwrap(), None);
    store
        .hand_back(&claim, Task { status: TaskStatus::AwaitingApproval, ..claim.task.clone() })
        .await
        .unwrap();
    assert!(store.claim_next("worker").await.unwrap().is_none());
    let id = store.approvals(9).await.unwrap().remove(0).id;
    store.decide_approval(&id, true, &person(), "fine").await.unwrap();
    assert!(store.decide_approval(&id, false, &person(), "again").await.is_err());
    let claim = store.claim_next("worker").await.unwrap().unwrap();
    assert_eq!(store.answer(&claim, "here", &question("5")).await.unwrap(), Some(true));
    assert_eq!(store.answer(&claim, "here", &question("5000")).await.unwrap(), None);
}

fn accounts(day: Limit) -> [Account; 2] {
    [Account { name: "task".into(), limit: Limit::default() }, Account { name: "day".into(), limit: day }]
}

async fn concurrent_reservations_never_pass_the_limit(database: Database) {
    let (store, _) = database.open().await;
    let accounts = accounts(Limit { usd: Some(Usd(75)), ..Limit::default() });
    let most = Spend { calls: 1, tokens: 5, usd: Usd(10) };
    let results = join_all((0..20).map(|_| store.reserve(&accounts, most))).await;
    assert_eq!(results.into_iter().filter(|result| result.as_ref().unwrap().is_none()).count(), 7);
    assert_eq!(store.spent("task").await.unwrap(), Spend { calls: 7, tokens: 35, usd: Usd(70) });
}

async fn settling_returns_the_unused_part_and_keeps_the_reply(database: Database) {
    let (store, _) = database.open().await;
    let accounts = accounts(Limit::default());
    let (most, used) =
        (Spend { calls: 1, tokens: 900, usd: Usd(90) }, Spend { calls: 1, tokens: 40, usd: Usd(4) });
    let key = JournalKey { journal: "search".into(), request: Digest::of("request") };
    let reply = Reply { text: "hello".into(), ..Reply::default() };
    store.reserve(&accounts, most).await.unwrap();
    store.settle(&accounts, most, used, Some((&key, &reply))).await.unwrap();
    assert_eq!(store.spent("day").await.unwrap(), used);
    assert_eq!(store.journalled(&key).await.unwrap(), Some(reply));
    store.finish_evolution(&"search".to_owned().into()).await.unwrap();
    assert_eq!(store.journalled(&key).await.unwrap(), None);
}

async fn each_new_replay_is_a_further_attempt(database: Database) {
    let (store, base) = database.open().await;
    let begin = async |text, held_out| {
        let candidate = propose(&store, &base, text).await;
        store.begin_replay(&candidate.id, &base.digest, "model", held_out, Rules::default()).await.unwrap()
    };
    let first = begin("two", 100).await;
    assert_eq!((first.attempt, begin("three", 101).await.attempt), (1, 2));
    assert_eq!(begin("two", 101).await.id, first.id);
    assert_eq!(begin("four", 202).await.attempt, 1);

    let pair = Pair { case: case("a", "b"), baseline: Graded::default(), candidate: Graded::default() };
    let pairs = [pair];
    store.add_pairs(&first.id, 0, &pairs, true).await.unwrap();
    assert!(store.add_pairs(&first.id, 0, &pairs, true).await.is_err());
    assert_eq!(store.pairs(&first.id).await.unwrap(), pairs);
}

async fn an_unfinished_evolution_is_resumed(database: Database) {
    let (store, base) = database.open().await;
    let first = store.begin_evolution(&base).await.unwrap();
    let again = store.begin_evolution(&base).await.unwrap();
    assert_eq!((first.resumed, again.resumed, &again.id), (false, true, &first.id));
    store.finish_evolution(&first.id).await.unwrap();
    assert_eq!(store.begin_evolution(&base).await.unwrap().round, 2);
}
