//! Tool names that every provider accepts.

use hivewright_core::Digest;

const MAX_LENGTH: usize = 64;

/// A name for each of a server's tools. Names do not depend on the order of the list, so that one
/// recorded before a restart still means the same tool.
pub(super) fn for_models(server: &str, tools: &[&str]) -> Vec<String> {
    let safe_names: Vec<String> = tools.iter().map(|tool| safe(server, tool)).collect();
    let name = |(tool, name): (&&str, &String)| {
        let clashes =
            !tool.chars().all(is_safe) && safe_names.iter().filter(|other| *other == name).count() > 1;
        if name.len() <= MAX_LENGTH && !clashes {
            return name.clone();
        }
        let digest = Digest::of_parts([server, *tool]);
        let kept = name.len().min(MAX_LENGTH - digest.short().len() - 1);
        format!("{}_{}", &name[..kept], digest.short())
    };
    tools.iter().zip(&safe_names).map(name).collect()
}

fn safe(server: &str, tool: &str) -> String {
    // Gemini wants a letter or an underscore first.
    let lead = if server.starts_with(|c: char| c.is_ascii_digit() || c == '-') { "_" } else { "" };
    format!("{lead}{server}__{tool}").chars().map(|c| if is_safe(c) { c } else { '_' }).collect()
}

fn is_safe(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}
