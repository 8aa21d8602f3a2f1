//! One search: study a parent's failures, make variants of it, and race them.

use hivewright_core::candidate::{Diagnosis, Rationale, RootCause, TriedRule};
use hivewright_core::case::{Case, gradable};
use hivewright_core::chat::Constraint;
use hivewright_core::doubt::undoubted;
use hivewright_core::skill::Skill;
use hivewright_core::skill::delta::{Change, Operator};
use hivewright_store::strategies::{Archived, Entrant, Insight};

use super::constraint;
use super::history::History;
use super::policy::{self, FailureItem};
use super::pool::Parents;
use super::quoting::{Observation, prose};
use super::race::Course;
use super::reflect::{self, Reflection};
use super::rules::RuleSearch;
use super::search::{Search, SearchInput, Worm};
use super::variant::Variant;
use crate::budget::unless_spent;
use crate::planner::{Subject, Target};
use crate::{Error, Result};

const LEFT_EARLY: &str = "Scores on different numbers of cases cannot be compared. A variant left the race when others \
                          did at least as well on the same cases.";

pub(crate) enum Proposal {
    Finalist(Box<Skill>, Rationale),
    /// The skill is not at fault: its plans are.
    BlamePlanner,
    /// The live version failed none of this many cases.
    Flawless(usize),
    /// The budget ran out before any variants were compared.
    OutOfBudget,
    /// Why there is none, as a sentence.
    Nothing(String),
}

pub(crate) struct Found {
    pub(crate) proposal: Proposal,
    /// Every variant that was compared, the best first and the live version last.
    pub(crate) variants: Vec<Archived>,
    pub(crate) insights: Vec<Insight>,
    pub(crate) entrants: Vec<Entrant>,
    /// What the search left out.
    pub(crate) notes: Vec<String>,
}

impl From<Proposal> for Found {
    fn from(proposal: Proposal) -> Self {
        Self { proposal, variants: Vec::new(), insights: Vec::new(), entrants: Vec::new(), notes: Vec::new() }
    }
}

impl Worm<'_> {
    pub(crate) async fn search(&self, input: SearchInput<'_>, history: &History) -> Result<Found> {
        let search = Search::new(*self, input, history)?;
        let found = unless_spent(Box::pin(search.run(input.cases)).await)?;
        self.progress.end();
        Ok(Found { notes: search.notes(), ..found.unwrap_or_else(|| Proposal::OutOfBudget.into()) })
    }
}

impl Search<'_> {
    async fn run(&self, all: &[Case]) -> Result<Found> {
        let cases = gradable(all.to_vec(), &self.reference().grader);
        let mut parents = self.parents().await?;
        let (mut studied, mut failures) = self.study(&parents.main, &cases).await?;
        // A parent with nothing left to mend goes to the race as it is, and the live version is studied instead.
        let mut flawless = None;
        if failures.is_empty() && !parents.main.changes.is_empty() {
            flawless = Some(std::mem::replace(&mut parents.main, self.root()));
            (studied, failures) = self.study(&parents.main, &cases).await?;
        }
        if failures.is_empty() {
            return Ok(Proposal::Flawless(studied).into());
        }
        let parent = parents.main.subject.content();
        let sound = undoubted(self.reference(), &cases);
        let shape = constraint::infer(parent, &sound).filter(|_| self.is_one_call());
        let counted = reflect::count_causes(&failures, shape.as_ref().or(parent.output.as_ref()));

        failures = self.constrain(&mut parents, shape, &cases[..studied], failures).await?;

        let found = failures;
        let failures = self.worth_studying(&found)?;
        let parent = parents.main.subject.content();
        let rules = match self.effort_on_rules(&parents).filter(|_| !failures.is_empty()) {
            Some(effort) => Box::pin(self.rules(&parents.main, &cases, studied, effort)).await?,
            None => RuleSearch::default(),
        };
        if self.has_only_rules(&parents) && !rules.tried.is_empty() {
            return self.choose_rules(parents, &cases, counted, rules).await;
        }
        let reflections = Box::pin(self.reflect(parent, all, &found, &failures)).await?;
        let diagnosis = diagnose(counted, &reflections);
        tracing::info!("Root cause: {}", diagnosis.describe());
        let was_planned = failures
            .iter()
            .flat_map(|failure| &failure.result)
            .any(|result| result.trace.starts_with("planned"));
        if diagnosis.root_cause == RootCause::BadPlan && was_planned && self.target == Target::Skill {
            return Ok(Proposal::BlamePlanner.into());
        }
        let mut ideas = Vec::from_iter(rules.idea());
        ideas.extend(self.written_ideas(parent, reflections));
        ideas.extend(self.example_ideas(&cases, &sound, &failures));
        let ideas = Box::pin(self.with_embeddings(parent, &sound, ideas)).await?;
        let mut pool = self.pool(parents, &ideas).await?;
        flawless = flawless.filter(|flawless| pool.iter().all(|variant| variant.digest != flawless.digest));
        pool.extend(self.unless_turned_down(flawless).await?);
        if pool.is_empty() {
            return Ok(
                Proposal::Nothing("Worm found no change that is new and can be made.".to_owned()).into()
            );
        }
        let left = self.strategy.parameters.within(self.allowance.saturating_sub(rules.calls));
        let course = Course { first_rung_cases: left.first_rung_cases, rungs: self.parameters.rungs };
        // Variants were made from the first cases, so they race on the others first.
        let (used, fresh) = cases.split_at(studied.max(rules.cases));
        self.compare(pool, &[fresh, used].concat(), course, diagnosis, rules.tried).await
    }

    /// For rules that have had the whole budget. Their results on their own cases are paid for, and the gate is their
    /// test on others.
    async fn choose_rules(
        &self,
        parents: Parents,
        cases: &[Case],
        diagnosis: Diagnosis,
        rules: RuleSearch,
    ) -> Result<Found> {
        let pool =
            self.pool(Parents { long_shot: None, partner: None, ..parents }, rules.idea().as_slice()).await?;
        let course = Course { first_rung_cases: rules.cases, rungs: 1 };
        let found = self.compare(pool, cases, course, diagnosis, rules.tried).await?;
        // A race with no rivals says nothing of what pays.
        Ok(Found { entrants: Vec::new(), ..found })
    }

    /// A constraint that helps goes under every other change, since none of them can show its worth without it. Returns
    /// the failures that the main parent then has on the `studied` cases.
    async fn constrain<'c>(
        &self,
        parents: &mut Parents,
        shape: Option<Constraint>,
        studied: &'c [Case],
        failures: Vec<Observation<'c>>,
    ) -> Result<Vec<Observation<'c>>> {
        let constrain = |shape| self.child(&parents.main, Operator::Constraint, &[Change::Constrain(shape)]);
        let Some(constrained) = self.unless_turned_down(shape.and_then(constrain)).await? else {
            return Ok(failures);
        };
        self.worm.progress.begin("Trying an output constraint", studied.len());
        let remaining = self.failures(&constrained.subject, studied).await?;
        if remaining.len() >= failures.len() {
            return Ok(failures);
        }
        parents.main = constrained;
        Ok(remaining)
    }

    async fn compare(
        &self,
        pool: Vec<Variant>,
        cases: &[Case],
        course: Course,
        diagnosis: Diagnosis,
        rules: Vec<TriedRule>,
    ) -> Result<Found> {
        let finish = self.race(pool, cases, course).await?;
        let (variants, insights) = self.remember(&finish.order, cases).await?;
        let proposal = match finish.order.first().filter(|_| finish.has_winner) {
            Some(winner) => {
                self.point_out_names(winner.subject.content());
                if finish.has_higher_early_score() {
                    self.note(LEFT_EARLY.to_owned());
                }
                let has_rules = winner.changes.iter().any(|change| change.operator() == Operator::Rules);
                let rationale = Rationale {
                    diagnosis,
                    changes: winner.record().changes,
                    tried: finish.order.iter().map(Variant::record).collect(),
                    on: (self.target == Target::Planner).then(|| self.reference().name.clone()),
                    rules: if has_rules { rules } else { Vec::new() },
                    notes: self.notes(),
                };
                Proposal::Finalist(Box::new(winner.subject.content().clone()), rationale)
            }
            None if finish.cut_short => Proposal::OutOfBudget,
            None => Proposal::Nothing("No variant beat the live version on the search cases.".to_owned()),
        };
        Ok(Found { variants, insights, entrants: finish.entrants(), ..proposal.into() })
    }

    fn point_out_names(&self, finalist: &Skill) {
        let known = self.vocabulary.names_in(&prose(self.live));
        for name in self.vocabulary.names_in(&prose(finalist)).difference(&known) {
            self.note(format!(
                "The new text has {name:?} from the cases; check that it is no personal detail."
            ));
        }
    }

    /// Runs a parent on batches of cases until enough have failed. Returns how many it ran.
    async fn study<'c>(&self, parent: &Variant, cases: &'c [Case]) -> Result<(usize, Vec<Observation<'c>>)> {
        let mut studied = 0;
        let mut failures = Vec::new();
        for batch in cases.chunks(self.parameters.study_cases).take(self.parameters.study_batches) {
            self.worm.progress.begin("Looking for failures", batch.len());
            failures.extend(self.failures(&parent.subject, batch).await?);
            studied += batch.len();
            if failures.len() >= self.parameters.enough_failures {
                break;
            }
        }
        Ok((studied, failures))
    }

    async fn failures<'c>(&self, version: &Subject, cases: &'c [Case]) -> Result<Vec<Observation<'c>>> {
        let results = self.evaluator.evaluate_all(version, cases).await?;
        if results.iter().all(|result| result.score.is_none()) {
            return Err(Error::ungraded(&results));
        }
        let wrong = cases.iter().zip(results).filter(|(_, result)| result.is_failure());
        Ok(wrong.map(|(case, result)| Observation { case, result: Some(result) }).collect())
    }

    /// The failures that the policy picks, in its order.
    fn worth_studying<'c>(&self, failures: &[Observation<'c>]) -> Result<Vec<Observation<'c>>> {
        let failures = &failures[..failures.len().min(policy::MAX_ITEMS)];
        let item = |(position, Observation { case, result }): (usize, &Observation<'_>)| FailureItem {
            score: result.as_ref().and_then(|result| result.score).map_or(0.0, f64::from),
            length: case.input.full_text().chars().count(),
            commented: case.note.is_some(),
            repeats: failures[..position].iter().filter(|other| other.case.expected == case.expected).count(),
            missed_by: self.history.missed_by(case),
        };
        let weights =
            policy::weigh(&self.strategy.policy, &Vec::from_iter(failures.iter().enumerate().map(item)))?;
        Ok(policy::ranked(&weights).into_iter().map(|position| failures[position].clone()).collect())
    }
}

/// Where counting settles whether the form is at fault, it outranks a model that says otherwise. So it does one that
/// doubts its own diagnosis.
fn diagnose(counted: Diagnosis, reflections: &[Reflection]) -> Diagnosis {
    let blames_form = |diagnosis: &Diagnosis| diagnosis.root_cause == RootCause::WrongFormat;
    let is_credible = |said: &&Diagnosis| {
        let agrees = !blames_form(&counted) && !blames_form(said);
        counted.confidence.get() == 0.0 || (agrees && said.confidence.get() >= 0.5)
    };
    reflections.iter().map(|reflection| &reflection.diagnosis).find(is_credible).cloned().unwrap_or(counted)
}
