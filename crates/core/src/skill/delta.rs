//! The changes that Worm may make. There is none for a grader, a wider permission or a budget, so it cannot make those.

use std::collections::BTreeSet;
use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use super::{Example, Lesson, LessonKind, Nearest, Skill};
use crate::chat::Constraint;
use crate::student::Student;
use crate::text::{fold, one_line};
use crate::{Invalid, invalid, template};

/// A person must be able to read a candidate and see why it does better.
pub const MAX_CHANGES: usize = 3;

/// A way of coming to a variant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    Edit,
    Lessons,
    Tooling,
    FixedExamples,
    NearestExamples,
    Merge,
    Constraint,
    SimilarExamples,
    Student,
    Rules,
}

impl Operator {
    pub const ALL: [Self; 10] = [
        Self::Edit,
        Self::Lessons,
        Self::Tooling,
        Self::FixedExamples,
        Self::NearestExamples,
        Self::Merge,
        Self::Constraint,
        Self::SimilarExamples,
        Self::Student,
        Self::Rules,
    ];

    /// Whether its changes are written by a model that has read the failures.
    pub fn reflects(self) -> bool {
        matches!(self, Self::Edit | Self::Lessons | Self::Tooling | Self::Rules)
    }
}

/// The archive stores these, so their JSON is a released format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Replaces one passage of the instructions. An empty `find` adds to their end.
    Edit {
        find: String,
        replace: String,
    },
    Lesson(Lesson),
    /// Replaces the fixed examples.
    Examples(Vec<Example>),
    Nearest(Nearest),
    Constrain(Constraint),
    /// Replaces one of the skill's scripts with an edited copy. `edit` says how, for the report.
    Script {
        path: String,
        content: crate::Digest,
        edit: String,
    },
    /// Takes a tool away. None can be added.
    DropTool(String),
    Student(Student),
    /// Lessons that were tested together, and the earlier ones whose place they take.
    Rules {
        add: Vec<String>,
        remove: Vec<String>,
    },
}

/// Caps on the size of a prompt, in estimated tokens.
#[derive(Debug, Clone, Copy)]
pub struct Caps {
    /// What one candidate may add to the instructions, the lessons and the constraint.
    pub added: usize,
    /// The size past which a prompt, with its examples, may only shrink.
    pub total: usize,
}

/// `text` with the one passage `find` replaced. An empty `find` adds to its end.
pub fn edited(text: &str, find: &str, replace: &str) -> Result<String, Invalid> {
    match text.matches(find).count() {
        _ if find.is_empty() && text.split("\n\n").any(|passage| passage == replace.trim()) => {
            Err(invalid!("the passage to add is there already"))
        }
        _ if find.is_empty() => Ok(format!("{text}\n\n{replace}")),
        1 => Ok(text.replacen(find, replace, 1)),
        count => Err(invalid!("the passage to replace occurs {count} times")),
    }
}

impl Change {
    pub fn operator(&self) -> Operator {
        match self {
            Self::Edit { .. } => Operator::Edit,
            Self::Lesson(_) => Operator::Lessons,
            Self::Rules { .. } => Operator::Rules,
            Self::Script { .. } | Self::DropTool(_) => Operator::Tooling,
            Self::Examples(_) => Operator::FixedExamples,
            Self::Nearest(Nearest { encoder: None, .. }) => Operator::NearestExamples,
            Self::Nearest(_) => Operator::SimilarExamples,
            Self::Student(_) => Operator::Student,
            Self::Constrain(_) => Operator::Constraint,
        }
    }

    /// Whether making this change leaves nothing of `earlier`.
    pub fn supersedes(&self, earlier: &Self) -> bool {
        self == earlier || (discriminant(self) == discriminant(earlier) && !self.operator().reflects())
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Edit { find, replace } if find.is_empty() => format!("add \"{}\"", one_line(replace, 100)),
            Self::Edit { find, replace } if replace.is_empty() => {
                format!("remove \"{}\"", one_line(find, 100))
            }
            Self::Edit { find, replace } => {
                format!("replace \"{}\" with \"{}\"", one_line(find, 60), one_line(replace, 100))
            }
            Self::Lesson(lesson) => format!("add the lesson \"{}\"", one_line(&lesson.text, 100)),
            Self::Rules { add, .. } => match &add[..] {
                [rule] => format!("add the rule \"{}\"", one_line(rule, 100)),
                rules => format!("add {} rules", rules.len()),
            },
            Self::Script { path, edit, .. } => format!("in {path}, {edit}"),
            Self::DropTool(tool) => format!("stop offering {tool}"),
            Self::Examples(examples) => format!("show {} fixed examples", examples.len()),
            Self::Nearest(nearest) => format!("show {}", nearest.describe()),
            Self::Student(Student { rows, threshold, .. }) => {
                format!("let a student of {rows} cases answer at a margin of {:.2}", threshold.margin)
            }
            Self::Constrain(Constraint::Labels(labels)) => {
                format!("limit replies to {} labels", labels.len())
            }
            Self::Constrain(Constraint::Schema(_)) => "limit replies to a JSON schema".to_owned(),
        }
    }

    fn apply(&self, skill: &mut Skill) -> Result<(), Invalid> {
        match self {
            Self::Edit { find, replace } => {
                let edited = edited(&skill.instructions, find, replace)?;
                skill.instructions = crate::text::checked("an edit", &edited)?.unwrap_or_default();
            }
            Self::Lesson(lesson) => {
                let text = one_line(&lesson.text, usize::MAX);
                if text.is_empty() || skill.lessons.iter().any(|known| fold(&known.text) == fold(&text)) {
                    return Err(invalid!("the lesson is empty or already known"));
                }
                if !template::names(&text).is_empty() {
                    return Err(invalid!("a lesson is not filled, so it cannot have a variable"));
                }
                skill.lessons.push(Lesson { kind: lesson.kind, text });
                skill.lessons.sort_by_key(|lesson| lesson.kind);
            }
            Self::Rules { add, remove } => {
                skill.lessons.retain(|lesson| !remove.contains(&lesson.text));
                for text in add {
                    Self::Lesson(Lesson { kind: LessonKind::Approach, text: text.clone() }).apply(skill)?;
                }
            }
            Self::Script { path, content, .. } => {
                let is_script = skill.may_edit_script(path);
                let script = skill.attachments.get_mut(path).filter(|_| is_script);
                script.ok_or_else(|| invalid!("{path} is not a script that Worm may edit"))?.digest =
                    content.clone();
            }
            Self::DropTool(_) if skill.allowed_tools.len() < 2 => {
                return Err(invalid!("the last tool must stay"));
            }
            Self::DropTool(tool) => skill.allowed_tools.retain(|allowed| allowed != tool),
            Self::Examples(examples) => skill.examples.clone_from(examples),
            Self::Nearest(nearest) => skill.nearest = Some(nearest.clone()),
            Self::Student(student) => skill.student = Some(student.clone()),
            Self::Constrain(constraint) => skill.output = Some(constraint.clone()),
        }
        Ok(())
    }
}

impl Skill {
    /// A script that verifies or grades the work is part of the yardstick, not of the work.
    pub fn may_edit_script(&self, path: &str) -> bool {
        path.starts_with("scripts/") && !self.is_checked_by(path)
    }

    /// This skill with `changes` made, unless they are too many, too large, or change nothing.
    pub fn changed(&self, changes: &[Change], caps: Caps) -> Result<Self, Invalid> {
        if changes.len() > MAX_CHANGES {
            return Err(invalid!("a candidate has at most {MAX_CHANGES} changes, not {}", changes.len()));
        }
        let mut changed = self.clone();
        changes.iter().try_for_each(|change| change.apply(&mut changed))?;
        changed.validate()?;
        if BTreeSet::from_iter(changed.variables()) != BTreeSet::from_iter(self.variables()) {
            return Err(invalid!("a change may neither drop a variable nor add one"));
        }
        let added = changed.written_tokens().saturating_sub(self.written_tokens());
        if added > caps.added {
            return Err(invalid!("it adds about {added} tokens, and the cap is {}", caps.added));
        }
        let after = changed.prompt_tokens();
        if after > caps.total.max(self.prompt_tokens()) {
            return Err(invalid!(
                "the prompt would have about {after} tokens, and the model's context_tokens leave room for {}",
                caps.total
            ));
        }
        if changed == *self { Err(invalid!("the changes leave the skill as it is")) } else { Ok(changed) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPS: Caps = Caps { added: 50, total: 120 };

    fn skill() -> Skill {
        Skill { name: "s".into(), instructions: "Be brief. Be kind.".into(), ..Skill::default() }
    }

    fn edit(find: &str, replace: &str) -> Change {
        Change::Edit { find: find.into(), replace: replace.into() }
    }

    #[test]
    fn an_edit_needs_exactly_one_place() {
        assert_eq!(
            skill().changed(&[edit("kind", "exact")], CAPS).unwrap().instructions,
            "Be brief. Be exact."
        );
        assert!(skill().changed(&[edit("Be", "x")], CAPS).is_err());
        assert!(skill().changed(&[edit("absent", "x")], CAPS).is_err());
    }

    #[test]
    fn no_change_drops_or_invents_a_variable() {
        let skill = Skill { instructions: "Put {{text}} into {language}.".into(), ..skill() };
        let lesson = Lesson { kind: LessonKind::Approach, text: "Read {{text}}.".into() };
        for change in [
            edit("{language}", "French"),
            edit("", "Use {{tone}}."),
            edit("{{text}}", "{{Text}}"),
            Change::Lesson(lesson),
        ] {
            assert!(skill.changed(std::slice::from_ref(&change), CAPS).is_err(), "{change:?}");
        }
        assert!(skill.changed(&[edit("Put {{text}}", r#"As {"a": 1}, put {text}"#)], CAPS).is_ok());
    }

    #[test]
    fn a_fourth_change_is_refused() {
        let changes = ["One.", "Two.", "Three.", "Four."].map(|text| edit("", text));
        assert!(skill().changed(&changes[..3], CAPS).is_ok());
        assert!(skill().changed(&changes, CAPS).is_err());
    }

    #[test]
    fn prompts_cannot_grow_without_limit() {
        assert!(skill().changed(&[edit("", &"word ".repeat(60))], CAPS).is_err());
        let step = |s: &Skill| [edit("", &format!("{:04} ", s.instructions.len()).repeat(30))];
        let grown: Vec<Skill> =
            std::iter::successors(Some(skill()), |s| s.changed(&step(s), CAPS).ok()).take(50).collect();
        assert_eq!(grown.len(), 4);
        assert!(grown[3].prompt_tokens() <= CAPS.total);
    }
}
