//! Removing secrets from other systems' text before it is stored or shown.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

pub(super) const REMOVED: &str = "[redacted]";

/// How the name of a field that holds a secret ends.
const SECRET_NAME: &str = r"(?i-u:password|passwd|passphrase|_pwd|_pass|secret|token|credentials?|(?:api|access|secret|private|account|signing|encryption)[_-]?key|secret_key_base)";

/// Each pattern's first group is kept, and the rest of its match is the secret.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let quoted = r#"\\"[^\n]*?\\"|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'"#;
    let value = format!(r#"(?:\[redacted\]|{quoted}|\\?["']?[^ \t\n"',;&}}]+)"#);
    let patterns = [
        r"()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)",
        r#"(://[^ \t\n/:@"]*:)[^ \t\n/"]+(?<after>@)"#,
        r#"((?i-u:authorization|cookie)\\?["']? ?[:=] *\\?["']?)[^\n"'\\]+"#,
        r"((?i-u:\bbearer) +)[A-Za-z0-9._~+/=-]{16,}",
        &format!(r#"({SECRET_NAME}\\?["']?[ \t]*(?:=>|[:=])[ \t]*){value}"#),
        &format!(r"(--[a-z-]*{SECRET_NAME} +){value}"),
        r#"([?&](?i-u:sig|signature|x-amz-signature|x-goog-signature|key)=)[^ \t\n&"',}]+"#,
        r"(hooks\.slack\.com/services/)[A-Za-z0-9/]+",
        concat!(
            r"()(?-u:\b)(?:(?:gh[pousr]_|github_pat_|gl(?:pat|rt|dt|cbt|ptt)-|xox[abeprs]-|[sr]k_(?:live|test)_",
            r"|whsec_|hvs\.|AIza|pypi-AgE)[A-Za-z0-9_+/=-]{16,}|(?:hf|npm)_[A-Za-z0-9]{30,}",
            r"|sk-(?:(?:ant|proj|svcacct|or)-[A-Za-z0-9_-]{16,}|[A-Za-z0-9]{20,})|A[KS]IA[A-Z0-9]{16}",
            r"|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
        ),
    ];
    patterns.into_iter().map(compile).collect()
});

/// Colours and other control codes, which could split a secret or drive the reader's terminal.
static CONTROLS: LazyLock<Regex> =
    LazyLock::new(|| compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]"));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are constants")
}

/// The text without passwords, tokens, private keys or terminal control codes. A secret is known by its shape
/// or by the name before it, so a bare password in a sentence is not found.
pub fn redact(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let mut text = CONTROLS.replace_all(text, "").into_owned();
    for secret in SECRETS.iter() {
        if secret.is_match(&text)
            && let Cow::Owned(clean) = secret.replace_all(&text, format!("${{1}}{REMOVED}${{after}}"))
        {
            text = clean;
        }
    }
    text
}

pub(super) fn names_a_secret(key: &str) -> bool {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| compile(&format!("(?:{SECRET_NAME}|(?i-u:authorization|cookie))$")));
    NAME.is_match(key)
}
