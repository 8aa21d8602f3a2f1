//! Questions and diagnoses, with and without a model.

use hivewright_supervisor::{CancellationToken, Diagnoser, async_trait};

use crate::*;

struct Says(&'static str);

#[async_trait]
impl Diagnoser for Says {
    async fn explain(&self, _input: String) -> Result<(String, Option<String>), String> {
        Ok((self.0.to_owned(), Some("task_1".into())))
    }
}

/// Another process on the rig's store, whose model always gives this reply.
fn saying(rig: &Rig, settings: &str, reply: &'static str) -> Supervisor {
    rig.another(settings).unwrap().with_diagnoser(Arc::new(Says(reply)))
}

#[tokio::test]
async fn a_question_is_answered_with_the_upstream_cause_and_its_record() {
    let rig = Rig::new("workflows.nightly-load = { cron = '0 1 * * *', depends_on = ['extract'] }").await;
    rig.tell("load-test", 1, State::Failed).await;
    rig.send(Event { reason: "disk full".into(), ..rig.event("extract", 1, State::Failed) }).await;
    rig.tick().await.unwrap();
    rig.wait(70);
    let cause = rig.open().await.remove(0);
    let answer = rig.ask("Why is the nightly load late?").await.unwrap();
    let cited = answer.citations.iter().find(|cited| cited.record == cause.id).unwrap();
    assert!(cited.fact.starts_with("The cause is upstream: extract failed: disk full"), "{}", cited.fact);
    assert!(
        answer.answer.starts_with("nightly-load is waiting")
            && answer.answer.contains(&format!("[{}]", cited.number))
    );
    assert!(rig.ask("anything wrong?").await.unwrap().answer.contains("Open incidents: 3"));
}

#[tokio::test]
async fn a_models_answer_counts_only_if_it_cites_real_facts() {
    let rig = Rig::new("").await;
    rig.tell("load", 1, State::Failed).await;
    for (reply, is_used) in
        [("It failed [1, 2].", true), ("It failed.", false), ("It failed [1] [99].", false)]
    {
        let answer = saying(&rig, "", reply).ask("load?").await.unwrap();
        assert_eq!((answer.answer == reply, answer.task.is_some()), (is_used, is_used), "{reply}");
    }
}

#[tokio::test]
async fn a_model_may_choose_a_declared_runbook_and_no_other() {
    let settings = "mode = 'ask'\nrunbooks.a = { risk = 'low', run.command = ['true'] }\n\
                    runbooks.b = { risk = 'low', run.command = ['true'] }";
    for (reply, expected) in
        [("Disk [2].\n**Runbook:** `b`.", "b"), ("Disk [2]. Runbook: reboot-everything", "a")]
    {
        let mut rig = Rig::new(settings).await;
        rig.supervisor = saying(&rig, settings, reply);
        rig.tell("load", 1, State::Failed).await;
        assert_eq!(rig.action_run().await.plan.runbook, expected);
        assert_eq!(rig.open().await[0].diagnosis.as_ref().unwrap().text, reply);
    }
}

#[tokio::test]
async fn a_diagnosis_that_the_facts_do_not_bear_out_is_left_out_with_its_runbook() {
    for (reply, flaw) in [
        ("Disk [42]. Runbook: b", "cites fact [42], which it was not given"),
        ("Disk. Runbook: b", "cites none of the facts"),
        ("It exited with 137 [2]. Runbook: b", "gives the figure 137, which is in none of the facts"),
    ] {
        let settings = "runbooks.a = { risk = 'low', run.command = ['true'] }\nrunbooks.b = { risk = 'low', run.command = ['true'] }";
        let mut rig = Rig::new("").await;
        rig.supervisor = saying(&rig, settings, reply);
        rig.tell("load", 1, State::Failed).await;
        let incident = rig.open().await.remove(0);
        assert_eq!(
            incident.diagnosis.unwrap().text,
            format!("The model's diagnosis is left out, because it {flaw}.")
        );
        assert_eq!(incident.recommendation.unwrap().runbook.as_deref(), Some("a"));
    }
}

#[tokio::test]
async fn a_diagnosis_is_dated_and_renewed_ever_less_often_as_the_failure_changes() {
    let mut rig = Rig::new("").await;
    rig.supervisor = saying(&rig, "", "See [2].");
    let mut renewed = Vec::new();
    for minute in 0..20 {
        let reason = format!("error {minute}");
        rig.send(Event { reason: reason.clone(), ..rig.event("load", minute, State::Failed) }).await;
        let diagnosis = rig.open().await.remove(0).diagnosis.unwrap();
        let is_new = diagnosis.at == Some(rig.now());
        assert_eq!(
            (diagnosis.is_outdated, diagnosis.citations[0].fact.contains(&format!("{reason}."))),
            (!is_new, is_new)
        );
        renewed.extend(is_new.then_some(minute));
        rig.wait(1);
    }
    assert_eq!(renewed, [0, 1, 2, 5, 12]);
}

/// Never answers, and says when it is asked.
struct Hangs(CancellationToken);

#[async_trait]
impl Diagnoser for Hangs {
    async fn explain(&self, _input: String) -> Result<(String, Option<String>), String> {
        self.0.cancel();
        std::future::pending().await
    }
}

#[tokio::test]
async fn a_diagnosis_is_left_to_the_process_that_began_it_until_that_must_have_ended() {
    let mut rig = Rig::new("").await;
    let asked = CancellationToken::new();
    rig.tell("load", 1, State::Failed).await;
    let stopped = rig.another("").unwrap().with_diagnoser(Arc::new(Hangs(asked.clone())));
    assert!(asked.run_until_cancelled(stopped.tick()).await.is_none());
    for (wait, reply, expected) in
        [(29, "Early [1].", ""), (2, "Disk [1].", "Disk [1]."), (60, "Again [1].", "Disk [1].")]
    {
        rig.supervisor = saying(&rig, "", reply);
        rig.wait(wait);
        assert_eq!(rig.open().await[0].diagnosis.as_ref().unwrap().text, expected);
    }
}
