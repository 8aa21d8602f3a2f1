//! Which changes only a person may let in.

use crate::skill::Skill;

impl Skill {
    /// What `new` changes beyond wording and examples, each as a phrase.
    pub fn risks(&self, new: &Self) -> Vec<String> {
        let tools = new.allowed_tools.iter().filter(|tool| !self.allowed_tools.contains(tool));
        let scripts = new
            .attachments
            .iter()
            .filter(|&(path, file)| self.attachments.get(path) != Some(file) && !new.is_prose(path, file));
        let model = new.model.as_deref().unwrap_or("the default model");
        let student = self.new_student(new).map(|student| student.agreement);
        let promised = self.student.as_ref().map(|student| student.agreement);
        // A person asks for a first student by naming its agreement. A later one may not promise less.
        let promises_less = student.is_some_and(|new| promised.map_or(new.is_none(), |old| new < old));
        let others = [
            (promises_less, "lets a student answer that promises less agreement, or none".to_owned()),
            (self.model != new.model, format!("moves to {model}")),
            (self.work != new.work, "changes how its work is checked".to_owned()),
            (self.grader != new.grader, "changes the grader".to_owned()),
            (self.canary != new.canary, "changes the terms of its canaries".to_owned()),
        ];
        (tools.map(|tool| format!("adds the tool {tool}")))
            .chain(scripts.map(|(path, _)| format!("changes {path}")))
            .chain(others.into_iter().filter_map(|(differs, phrase)| differs.then_some(phrase)))
            .collect()
    }
}
