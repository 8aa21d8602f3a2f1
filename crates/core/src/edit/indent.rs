//! The indentation of lines.

pub(super) fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

pub(super) fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// `lines`, with the indentation `from` changed to `to`. A line that has less keeps its own.
pub(super) fn reindent(lines: &[impl AsRef<str>], from: &str, to: &str) -> Vec<String> {
    let moved = |line: &str| match line.strip_prefix(from) {
        Some(rest) if !is_blank(line) => format!("{to}{rest}"),
        _ => line.to_owned(),
    };
    lines.iter().map(|line| moved(line.as_ref())).collect()
}

/// `lines` as a text with the line ends of `like`.
pub(super) fn joined(lines: &[String], like: &str) -> String {
    let end = if like.contains("\r\n") { "\r\n" } else { "\n" };
    lines.join(end) + if like.ends_with('\n') { end } else { "" }
}
