//! Trying a task again on a patrol's word.

use hivewright_core::Score;
use hivewright_core::feedback::Feedback;

use crate::hive::*;

#[tokio::test]
async fn a_second_try_is_forgotten_with_the_user_whose_request_it_repeats() {
    let hive = Hive::new(0, |_| wrong()).await;
    let colony = &hive.colony;
    let first = hive.run_for("ann", "a lime #1").await;
    let feedback = Feedback::new(Some(Score::ZERO), Some("Name one colour."), None).unwrap();
    colony.store().add_feedback(&first, feedback, &person()).await.unwrap();
    let second = colony.scout().accept(&first.id).await.unwrap();
    colony.worker().work_next().await.unwrap();

    assert_eq!(colony.store().forget_user("ann", &person()).await.unwrap().tasks, 2);
    assert!(colony.store().task(&second.id).await.is_err());
}
