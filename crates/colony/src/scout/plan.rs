//! Planning, by the planner skill.

use hivewright_core::chat::{Constraint, Message, Speaker};
use hivewright_core::plan::Plan;
use hivewright_core::skill::Prompter;
use hivewright_core::text::one_line;

use crate::Result;
use crate::library::PLANNER;
use crate::toolbox::Kit;
use crate::worker::{Draft, Job, Lane, section};

const ATTEMPTS: usize = 2;

impl Job<'_> {
    /// A valid plan for what remains. A model that cannot make one does not stop the task: the goal becomes one step.
    pub(crate) async fn plan(
        &self,
        lane: &mut Lane<'_>,
        kit: &Kit,
        draft: &Draft,
        failure: Option<&str>,
    ) -> Result<Plan> {
        let colony = self.colony;
        let seat = &self.colony.models.scout;
        let tools: Vec<String> = kit.keys().cloned().collect();
        if tools.is_empty() {
            return Ok(Plan::single(&self.brief.goal, &tools));
        }
        let live;
        let planner = match self.planner {
            Some(planner) => planner,
            None => {
                let version = colony.library.live_version(&colony.store, PLANNER).await?;
                live = Prompter::new(colony.store.skill(&version.digest).await?, seat.max_output_tokens);
                &live
            }
        };
        let skill = self.skill.skill();
        let situation = format!(
            "The goal: {}\n\nThe Worker's instructions: {}",
            self.requirements(),
            one_line(&skill.instructions, 1500)
        ) + &section(
            "Tools",
            kit.iter().map(|(name, tool)| format!("{name}: {}", one_line(&tool.spec().description, 120))),
        ) + &section("Files that exist", draft.files.keys().take(50))
            + &section("Already done", draft.finished.iter().map(|(goal, _)| goal))
            + &section("Plan only the remainder, in another way, because", failure);
        let mut request = planner.request(&situation);
        request.constraint = Some(Constraint::Schema(Plan::schema(&tools)));
        for _ in 0..ATTEMPTS {
            let Ok(reply) = lane.ask(seat, &request).await? else { break };
            match Plan::read(&reply.text, &tools) {
                Ok(plan) => {
                    lane.note(
                        plan.steps.iter().map(|step| one_line(&step.goal, 60)).collect::<Vec<_>>().join("; "),
                    );
                    return Ok(plan);
                }
                Err(problem) => request.messages.extend([
                    Message::new(Speaker::Assistant, one_line(&reply.text, 2000) + "…"),
                    Message::new(Speaker::User, format!("That cannot be followed: {problem}. Plan again.")),
                ]),
            }
        }
        lane.note("the model gave no valid plan, so the goal is one step");
        Ok(Plan::single(&self.brief.goal, &tools))
    }
}
