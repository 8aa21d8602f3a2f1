//! `judge`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use hivewright_colony::evolution::{OnPass, RubricRound};
use hivewright_colony::{Disagreement, JudgeCheck, Side};
use hivewright_core::case::Case;
use hivewright_core::case_file::{self, ratings};
use hivewright_core::grader::Grader;
use hivewright_core::invalid;
use hivewright_core::judge::MIN_RATINGS;
use hivewright_core::text::one_line;
use hivewright_store::Store;
use serde_json::json;

use super::inputs::CacheFlags;
use super::side;
use crate::cli::context::Context;
use crate::cli::evolve::{Limits, resumable};
use crate::cli::output::{Output, Result};
use crate::cli::report;
use crate::cli::terminal::{percent, table};
use crate::files;

const MOST_STORED_RATINGS: u32 = 1000;
const DISAGREEMENTS_SHOWN: usize = 20;

#[derive(Subcommand)]
pub(in crate::cli) enum Command {
    /// Ask the judge about answers that people have rated, and show how far the two agree
    Check(Check),
    /// Search for a rubric that agrees better with people's ratings, and test it on held-out ones
    Evolve(Evolve),
}

#[derive(Args)]
pub(in crate::cli) struct Check {
    /// A stored skill or a skill's folder, which has a `judge` grader
    #[arg(value_name = "SKILL_OR_PATH", required_unless_present = "rubric")]
    skill: Option<String>,
    /// Check this rubric instead of a skill's
    #[arg(long, value_name = "TEXT", conflicts_with = "name")]
    rubric: Option<String>,
    #[command(flatten)]
    ratings: RatingFlags,
    #[command(flatten)]
    cache: CacheFlags,
}

#[derive(Args)]
#[command(mut_arg("ratings", |ratings| ratings.required(true).help("A sheet of inputs, answers and ratings")))]
pub(in crate::cli) struct Evolve {
    /// A stored skill that has a `judge` grader
    skill: String,
    #[command(flatten)]
    ratings: RatingFlags,
    /// Have the skill graded by the new rubric if it passes
    #[arg(long)]
    promote: bool,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    cache: CacheFlags,
}

#[derive(Args)]
struct RatingFlags {
    /// Which of several `judge` graders, by its name
    #[arg(long)]
    name: Option<String>,
    /// A sheet of inputs, answers and ratings [default: the feedback on a stored skill's tasks]
    #[arg(long, value_name = "FILE", alias = "cases")]
    ratings: Option<PathBuf>,
    /// A column of inputs; repeat it for several [default: input]
    #[arg(long, value_name = "COLUMN")]
    input: Vec<String>,
    /// The column of the answers that were rated [default: output or answer]
    #[arg(long, value_name = "COLUMN")]
    answer: Option<String>,
    /// The column of ratings: pass or fail, yes or no, or a number [default: rating]
    #[arg(long, value_name = "COLUMN")]
    rating: Option<String>,
    /// The column of reference answers, which the judge is shown [default: expected, if there is one]
    #[arg(long, value_name = "COLUMN")]
    expected: Option<String>,
    /// On a scale such as 1 to 5, the lowest rating that is a pass
    #[arg(long, value_name = "N")]
    pass_at: Option<f64>,
}

impl RatingFlags {
    fn rubric(&self, side: &Side) -> Result<String> {
        let skill = side.skill();
        let named = skill.grader.iter().filter(|each| self.name.is_none() || each.name == self.name);
        let rubrics = named
            .filter_map(|each| if let Grader::Judge { rubric } = &each.grader { Some(rubric) } else { None });
        Ok(match Vec::from_iter(rubrics)[..] {
            [only] => Ok(only.clone()),
            [] if self.name.is_some() => Err(invalid!("{} has no judge grader of that name", skill.name)),
            [] => {
                Err(invalid!("{} has no grader of the kind \"judge\"; add one to its skill.toml", skill.name))
            }
            _ => Err(invalid!(
                "{} has several judge graders; give each a name, and choose one with --name",
                skill.name
            )),
        }?)
    }

    async fn cases(&self, store: &Store, stored: Option<&str>) -> Result<Vec<Case>> {
        let choices = ratings::Choices {
            input: self.input.clone(),
            answer: self.answer.clone(),
            rating: self.rating.clone(),
            reference: self.expected.clone(),
            pass_at: self.pass_at,
        };
        let ratings = match (&self.ratings, stored) {
            (Some(file), _) => ratings::read(
                &files::name_of(file),
                &files::read(file, case_file::MAX_FILE_BYTES)?,
                &choices,
            )?,
            (None, Some(skill)) => store.ratings_by_people(skill, MOST_STORED_RATINGS).await?,
            (None, None) => Vec::new(),
        };
        if ratings.is_empty() {
            return Err(
                invalid!("there are no ratings to check the judge against; pass --ratings FILE").into()
            );
        }
        Ok(ratings.into_iter().map(Case::from).collect())
    }
}

impl Command {
    pub(in crate::cli) async fn run(self, context: &Context) -> Result<Output> {
        match self {
            Self::Check(check) => check.run(context).await,
            Self::Evolve(evolve) => evolve.run(context).await,
        }
    }
}

impl Check {
    async fn run(self, context: &Context) -> Result<Output> {
        let colony = context.colony()?;
        let eval = colony.eval();
        let side = match &self.skill {
            Some(argument) => Some(side::resolve(context, &eval, argument, None).await?),
            None => None,
        };
        let rubric = match (self.rubric, &side) {
            (None, Some(side)) => self.ratings.rubric(side)?,
            (given, _) => given.unwrap_or_default(),
        };
        let stored = side.as_ref().and_then(Side::stored_name);
        let cases = self.ratings.cases(&context.store, stored).await?;
        let check = eval.check_judge(&rubric, cases, self.cache.open(context)?).await?;
        Ok(Output::new(&check, describe(&check)))
    }
}

impl Evolve {
    async fn run(self, context: &Context) -> Result<Output> {
        let colony = self.limits.applied_to(context.colony()?);
        let eval = colony.eval();
        let rubric = self.ratings.rubric(&eval.stored(&self.skill, None).await?)?;
        let cases = self.ratings.cases(&context.store, None).await?;
        let person = &context.person;
        let on_pass = if self.promote { OnPass::Promote(person) } else { OnPass::Report };
        let RubricRound { outcome, proved } =
            resumable(colony.evolution().rubric_round(&self.skill, &rubric, &cases, on_pass, person).await)?;
        let mut output = Output::new(&outcome.report, report::describe(&outcome.report));
        let Some(proved) = proved else {
            output.text += "\nThe rubric stays as it is.";
            return Ok(output);
        };
        let check = eval.check_judge(&proved.text, cases, self.cache.open(context)?).await?;
        let next = match &proved.promoted {
            Some(live) => {
                format!("{} version {} is live, and is graded by the new rubric.", live.name, live.version)
            }
            None => format!(
                "To grade by it: hivewright candidate promote {} --override \"a proved rubric\"",
                proved.candidate
            ),
        };
        output.text += &format!("\n\n{}\n\n{next}", describe(&check));
        output.json["rubric"] = json!({ "text": proved.text, "candidate": proved.candidate, "promoted": proved.promoted, "check": check });
        Ok(output)
    }
}

fn describe(check: &JudgeCheck) -> String {
    let JudgeCheck { judge, ratings, kappa, kappa_low, kappa_high, counts, missing, disagreements, .. } =
        check;
    let mut text = format!(
        "{judge} agrees with the ratings on {} of {ratings} answers. Cohen's kappa is {kappa:.2} ({kappa_low:.2} to \
         {kappa_high:.2}), where 0 is chance and 1 is perfect.",
        percent(check.agreement)
    );
    if *missing > 0 {
        text += &format!("\nIt gave no verdict on {missing} more.");
    }
    if !check.recorded {
        text += &format!(
            "\nIt counts as unchecked until it gives {MIN_RATINGS} verdicts, on four in five of the ratings."
        );
    }
    let rows = [
        ("rated a pass", counts.both_pass, counts.only_person_passes),
        ("rated a fail", counts.only_judge_passes, counts.both_fail),
    ];
    let rows = rows.map(|(name, passed, failed)| [name.to_owned(), passed.to_string(), failed.to_string()]);
    text += &format!("\n\n{}", table(["", "judged a pass", "judged a fail"], rows, ""));
    let row = |it: &Disagreement| {
        let rated = if it.person_passes { "pass" } else { "fail" };
        let reason = one_line(it.reason.as_deref().unwrap_or_default(), 70);
        [one_line(&it.input, 36), one_line(&it.output, 30), rated.to_owned(), reason]
    };
    let shown = disagreements.iter().take(DISAGREEMENTS_SHOWN).map(row);
    text += &format!(
        "\n\n{}",
        table(["where they disagree", "answer", "rated", "the judge's reason"], shown, "")
    );
    if disagreements.len() > DISAGREEMENTS_SHOWN {
        text += &format!("\n… and {} more; --json has them all", disagreements.len() - DISAGREEMENTS_SHOWN);
    }
    text.trim_end().to_owned()
}
