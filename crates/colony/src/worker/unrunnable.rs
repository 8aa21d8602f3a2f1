//! Telling a grader's command that could not be run from an answer that failed it.

use hivewright_core::text::one_line;
use hivewright_tools::Finished;

/// Why the command could not be run, if that is how it ended. `report` is what the sandbox said of it, and
/// `is_works` tells whether a path is one that the work made, or should have made.
pub(super) fn cause(command: &str, report: &str, is_works: impl Fn(&str) -> bool) -> Option<String> {
    let (status, output) = report.split_once('\n').unwrap_or((report, ""));
    let remedy = match Finished::code_in(status)? {
        126 => "make it executable, or name its interpreter",
        127 => "check its name, and that the skill's own files are under .skill/",
        _ => return None,
    };
    let complaint = output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    // A program that the answer left out or got wrong is the answer's failure. As a missing grade it would lift the score.
    let mut named = complaint.split([':', ' ']);
    if named.any(|word| matches!(word, ".answer" | "./.answer" | "eval") || is_works(word)) {
        return None;
    }
    Some(format!(
        "the grader's command {:?} could not be run ({}); {remedy}",
        one_line(command, 80),
        one_line(&format!("{status} {complaint}"), 200)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_graders_own_program_is_its_failure() {
        let is_graders = |report| cause("x", report, |path| path == "./solve").is_some();
        assert!(is_graders("exit status 126\nsh: 1: .skill/grade.sh: Permission denied\n"));
        assert!(is_graders("exit status 127"));
        assert!(!is_graders("exit status 1\nexit status 127"));
        assert!(!is_graders("exit status 127\n.answer: 1: lss: not found"));
        assert!(!is_graders("exit status 127\nsh: 1: ./solve: not found"));
    }
}
