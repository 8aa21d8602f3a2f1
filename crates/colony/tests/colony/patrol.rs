//! Trying a task again on a patrol's word.

use hivewright_colony::Order;
use hivewright_core::Score;
use hivewright_core::task::{Feedback, Origin};

use crate::hive::*;

#[tokio::test]
async fn a_second_try_is_forgotten_with_the_user_whose_request_it_repeats() {
    let hive = Hive::new(0, |_| wrong()).await;
    let colony = &hive.colony;
    let mut order = Order { skill: Some("sort".into()), ..Order::default() };
    order.brief.goal = "a lime #1".into();
    colony.enqueue_from(order, Origin { user: Some("ann".into()), ..Origin::default() }).await.unwrap();
    let first = colony.work_next().await.unwrap().unwrap();
    let feedback = Feedback::new(Some(Score::ZERO), Some("Name one colour."), None).unwrap();
    colony.store.add_feedback(&first, feedback, &person()).await.unwrap();
    let second = colony.accept(&first.id).await.unwrap();
    colony.work_next().await.unwrap();

    assert_eq!(colony.store.forget_user("ann", &person()).await.unwrap().tasks, 2);
    assert!(colony.store.task(&second.id).await.is_err());
}
