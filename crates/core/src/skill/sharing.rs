//! What of a skill leaves a hive when it is published, and what of an update may enter one.

use std::collections::HashSet;
use std::hash::Hash;

use diffy::{ConflictStyle, MergeOptions};

use super::{Attachment, Nearest, Skill, Workflow};

/// The receiver's version with a publisher's changes.
pub struct Update {
    pub skill: Skill,
    /// The publisher's version less what was withheld, so that the next update offers that again.
    pub taken: Skill,
    /// The tools, commands and scripts that need a person's consent. Each follows "it" in a sentence.
    pub needs_consent: Vec<String>,
    /// Where both changed the same lines, or the same file. There, the publisher's stand.
    pub conflicts: Vec<String>,
}

/// The publisher's value if that has changed, and otherwise the receiver's.
fn pick<T: PartialEq + Clone>(base: &T, ours: &T, theirs: &T) -> T {
    if theirs == base { ours } else { theirs }.clone()
}

/// The receiver's items, less those that the publisher removed and with those that it added.
fn merge_items<T: Eq + Hash + Clone>(base: &[T], ours: &[T], theirs: &[T]) -> Vec<T> {
    let [old, own, new] = [base, ours, theirs].map(HashSet::<&T>::from_iter);
    let kept = ours.iter().filter(|item| new.contains(item) || !old.contains(item));
    kept.chain(theirs.iter().filter(|item| !old.contains(item) && !own.contains(item))).cloned().collect()
}

/// The merged text, and whether both sides changed the same lines. There, the publisher's stand.
fn merge_text(base: &str, ours: &str, theirs: &str) -> (String, bool) {
    // No text has a line that could be taken for a marker this long.
    let length = 1 + ours.lines().chain(theirs.lines()).map(str::len).max().unwrap_or_default().max(7);
    let mut options = MergeOptions::new();
    options.set_conflict_style(ConflictStyle::Merge).set_conflict_marker_length(length);
    let merged = options.merge(&format!("{base}\n"), &format!("{ours}\n"), &format!("{theirs}\n"));
    let has_conflict = merged.is_err();
    let mut is_ours = false;
    let mut text = String::new();
    for line in merged.unwrap_or_else(|marked| marked).split_inclusive('\n') {
        if line.trim_end().len() >= length && line.starts_with(['<', '=', '>']) {
            is_ours = line.starts_with('<');
        } else if !is_ours {
            text += line;
        }
    }
    text.pop();
    (text, has_conflict)
}

impl Skill {
    /// Whether nothing of this skill's would run the file, or grade by it.
    pub(crate) fn is_prose(&self, path: &str, file: &Attachment) -> bool {
        let is_text = path.ends_with(".md") || path.ends_with(".txt");
        is_text && !file.executable && !path.starts_with("scripts/") && !self.is_checked_by(path)
    }

    /// This version for others, and the names of the parts that it goes without. Examples and a student's weights are
    /// made of cases, and a model and a canary's terms belong to one installation.
    pub fn published(&self, with_examples: bool) -> (Self, Vec<String>) {
        let mut skill = Self { model: None, canary: Default::default(), ..self.clone() };
        if with_examples {
            return (skill, Vec::new());
        }
        let parts = [("examples", self.all_examples().next().is_some()), ("student", self.student.is_some())];
        skill.examples.clear();
        skill.nearest = None;
        skill.student = None;
        (skill, parts.into_iter().filter(|(_, has)| *has).map(|(name, _)| name.to_owned()).collect())
    }

    /// `theirs` without the tools, commands and scripts that are new since `base` and that this version lacks.
    fn without_new_powers(&self, base: &Self, theirs: &Self) -> (Self, Vec<String>) {
        let mut taken = theirs.clone();
        let mut withheld = Vec::new();
        let lists = [
            ("adds the tool", &mut taken.allowed_tools, &base.allowed_tools, &self.allowed_tools),
            ("runs the command", &mut taken.work.checks, &base.work.checks, &self.work.checks),
        ];
        for (what, list, old, own) in lists {
            let known = HashSet::<&String>::from_iter(old.iter().chain(own));
            let new = Vec::from_iter(list.iter().filter(|item| !known.contains(item)));
            withheld.extend(new.iter().map(|item| format!("{what} `{item}`")));
            // What it removes may be what the new ones replace.
            if !new.is_empty() {
                list.clone_from(old);
            }
        }
        for (path, file) in &theirs.attachments {
            let is_known = [base, self].iter().any(|skill| skill.attachments.get(path) == Some(file));
            if !is_known && ![self, theirs].iter().all(|skill| skill.is_prose(path, file)) {
                withheld.push(format!("changes {path}"));
                taken.attachments.remove(path);
                taken.attachments.extend(base.attachments.get(path).map(|old| (path.clone(), old.clone())));
            }
        }
        (taken, withheld)
    }

    /// The changes from `base` to `theirs`, made to this version. Its graders, model, student and canary's terms stay,
    /// and so do examples of its own.
    pub fn updated(&self, base: &Self, theirs: &Self, has_consent: bool) -> Update {
        let (harmless, needs_consent) = self.without_new_powers(base, theirs);
        let mut theirs = if has_consent { theirs.clone() } else { harmless };
        // A skill is usually published without its examples, which says nothing against them.
        if theirs.all_examples().next().is_none() {
            theirs.examples.clone_from(&base.examples);
            theirs.nearest.clone_from(&base.nearest);
        }
        let (instructions, has_conflict) =
            merge_text(&base.instructions, &self.instructions, &theirs.instructions);
        let mut conflicts = Vec::from_iter(has_conflict.then(|| "the instructions".to_owned()));
        let differs_from_both = |(path, file): &(&String, &Attachment)| {
            let old = base.attachments.get(*path);
            old != Some(file)
                && self.attachments.get(*path).is_some_and(|own| own != *file && Some(own) != old)
        };
        conflicts.extend(theirs.attachments.iter().filter(differs_from_both).map(|(path, _)| path.clone()));
        let mut lessons = merge_items(&base.lessons, &self.lessons, &theirs.lessons);
        lessons.sort_by_key(|lesson| lesson.kind);
        let [old, own, new] = [base, self, &theirs].map(|skill| Vec::from_iter(skill.attachments.clone()));
        // An encoder is sent every request, so a publisher cannot name one.
        let encoder = self.nearest.as_ref().and_then(|nearest| nearest.encoder.clone());
        let nearest = if self.pool() == base.pool() && theirs.pool() != base.pool() {
            &theirs.nearest
        } else {
            &self.nearest
        };
        let skill = Self {
            description: pick(&base.description, &self.description, &theirs.description),
            license: pick(&base.license, &self.license, &theirs.license),
            compatibility: pick(&base.compatibility, &self.compatibility, &theirs.compatibility),
            allowed_tools: merge_items(&base.allowed_tools, &self.allowed_tools, &theirs.allowed_tools),
            metadata: pick(&base.metadata, &self.metadata, &theirs.metadata),
            instructions,
            lessons,
            examples: if self.examples == base.examples { &theirs.examples } else { &self.examples }.clone(),
            nearest: nearest.clone().map(|nearest| Nearest { encoder, ..nearest }),
            output: pick(&base.output, &self.output, &theirs.output),
            max_output_tokens: pick(
                &base.max_output_tokens,
                &self.max_output_tokens,
                &theirs.max_output_tokens,
            ),
            attachments: merge_items(&old, &own, &new).into_iter().collect(),
            work: Workflow {
                checks: merge_items(&base.work.checks, &self.work.checks, &theirs.work.checks),
                ..pick(&base.work, &self.work, &theirs.work)
            },
            ..self.clone()
        };
        Update { skill, taken: theirs, needs_consent, conflicts }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Digest;
    use crate::skill::{Example, Lesson, LessonKind};

    fn skill(instructions: &str, lessons: &[&str]) -> Skill {
        let lessons =
            lessons.iter().map(|&text| Lesson { kind: LessonKind::Approach, text: text.into() }).collect();
        Skill { instructions: instructions.into(), lessons, ..Skill::default() }
    }

    #[test]
    fn what_the_receiver_has_learned_outlives_an_update() {
        let base = skill("One.\n\nTwo.\n\nThree.", &["old"]);
        let examples = vec![Example { input: "in".into(), output: "out".into() }];
        let ours = Skill {
            examples,
            model: Some("a/ours".into()),
            ..skill("First.\n\nTwo.\n\nThree.", &["old", "ours"])
        };
        let theirs = Skill { model: Some("b/theirs".into()), ..skill("One.\n\nTwo.\n\nThird.", &["theirs"]) };
        let update = ours.updated(&base, &theirs, false);
        let merged = skill("First.\n\nTwo.\n\nThird.", &["ours", "theirs"]);
        assert_eq!(update.skill, Skill { examples: ours.examples, model: ours.model, ..merged });
        assert!(update.conflicts.is_empty());
    }

    #[test]
    fn only_where_both_changed_a_line_is_the_publishers_text_tried() {
        let ours = skill("Ours.\n\n=======\n\nOur policy.", &[]);
        let update = ours.updated(
            &skill("Base.\n\n=======\n\nEnd.", &[]),
            &skill("Theirs.\n\n=======\n\nEnd.", &[]),
            false,
        );
        assert_eq!(update.skill.instructions, "Theirs.\n\n=======\n\nOur policy.");
        assert_eq!(update.conflicts, ["the instructions"]);
    }

    #[test]
    fn a_check_is_neither_swapped_nor_rewritten_through_a_text_file_without_consent() {
        let checked = |command: &str, content| {
            let file = Attachment { digest: Digest::of(content), executable: false };
            let work = Workflow { checks: vec![command.into()], ..Workflow::default() };
            Skill { work, attachments: [("check.txt".into(), file)].into(), ..skill("Base.", &[]) }
        };
        let base = checked("sh .skill/check.txt", "old");
        assert_eq!(base.updated(&base, &checked("make", "new"), false).skill, base);
    }

    #[test]
    fn what_was_withheld_is_offered_again() {
        let file = |content| Attachment { digest: Digest::of(content), executable: false };
        let mut base = skill("Base.", &[]);
        base.attachments.insert("scripts/run.py".into(), file("old"));
        let mut theirs = Skill { allowed_tools: vec!["shell".into()], ..skill("New.", &[]) };
        theirs
            .attachments
            .extend([("scripts/run.py".into(), file("new")), ("notes.md".into(), file("notes"))]);
        theirs.work.checks.push("make".into());

        let first = base.updated(&base, &theirs, false);
        assert_eq!(
            first.needs_consent,
            ["adds the tool `shell`", "runs the command `make`", "changes scripts/run.py"]
        );
        assert_eq!(base.risks(&first.skill), [""; 0]);
        assert!(first.skill.attachments.contains_key("notes.md"));
        assert_eq!(first.skill.updated(&first.taken, &theirs, true).skill, theirs);
    }
}
