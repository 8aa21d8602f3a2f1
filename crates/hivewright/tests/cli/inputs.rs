//! What is taken from flags, variables, settings and folders, and what is refused.

use serde_json::json;

use crate::support::user::*;

#[test]
fn a_bad_file_imports_nothing_and_names_the_row() {
    let user = User::with_skill(copies_examples);
    user.write("more.csv", "input,expected\nplum,purple\nfig,\n");
    user.refused(&["cases", "import", "colour", "more.csv"], "more.csv, line 3");
    user.write("other.csv", "text,category\nplum,purple\n");
    user.refused(&["cases", "import", "colour", "other.csv", "--input", "text"], "pass --expected category");
    assert_eq!(user.ok(&["cases", "list", "colour"]).as_array().unwrap().len(), 120);
}

#[test]
fn bad_usage_exits_with_two_and_says_what_to_do() {
    let user = User::new(copies_examples);
    user.ok(&["skill", "new", "empty", "--instructions", "Answer."]);
    user.refused(&["evolve", "empty"], "cases import");
    user.refused(&["evolve", "absent"], "skill list");
    user.refused(&["evolve"], "<SKILL>");
    user.refused(&["run", "  "], "empty");
    user.refused(&["skill", "new", "../escape"], "not a skill name");
    user.refused(&["skill", "rollback", "empty"], "first version");
    user.refused(&["candidate", "show", "absent"], "candidate list");
    user.refused(&["run", "Hello", "--model", "gpt-4o"], "openai");
    assert!(user.requests().is_empty());
}

#[test]
fn wrong_settings_are_named() {
    let user = User::new(copies_examples);
    for (settings, cause) in [
        ("\n[budget.day]\ndollars = 5", "line 3: unknown field `dollars`"),
        ("[models]\nqueen = 'ollama/a'", "queen"),
        ("APP_SHADOW_IMPROVEMENT_THRESHOLD = 8", "such as 0.08"),
        ("[budget.day]\nusd = 5", "has a price"),
    ] {
        user.write("hivewright.toml", settings);
        user.refused(&["run", "Hello"], cause);
    }
}

#[test]
fn a_flag_outranks_the_environment_which_outranks_the_file() {
    let user = User::new(copies_examples);
    user.write("hivewright.toml", "\u{feff}model = 'openai-compatible/file'\r\n");
    user.ok(&["run", "Hello", "--skill", "general", "--model", "openai-compatible/flag"]);
    user.ok(&["run", "Hello", "--skill", "general"]);
    user.command(&["run", "Hello", "--skill", "general"]).env_remove("HIVEWRIGHT_MODEL").output().unwrap();
    assert_eq!(
        user.requests().iter().map(|request| &request["model"]).collect::<Vec<_>>(),
        ["flag", "scripted", "file"]
    );
}

#[test]
fn each_role_uses_its_own_model_and_price() {
    let user = User::with_skill(copies_examples);
    user.write("hivewright.toml", "models.worm = 'openai-compatible/wise'\nprices.'openai-compatible/wise' = { input = 1000, output = 2000 }");
    // A rule, two critiques and a proposal.
    assert_eq!(user.ok(&["evolve", "colour"])["spend"]["usd"], json!(0.068));
    assert_eq!(user.requests().iter().filter(|request| request["model"] == "wise").count(), 4);
}

#[test]
fn a_key_alone_never_selects_a_paid_provider() {
    let user = User::new(copies_examples);
    let mut doctor = user.command(&["doctor"]);
    let output = doctor.env_remove("HIVEWRIGHT_MODEL").env("OPENAI_API_KEY", KEY).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("local/SmolLM2-360M-Instruct"));
}

#[test]
fn a_mistake_in_a_provider_is_named_and_a_pasted_key_is_not_repeated() {
    let user = User::new(|_| Ok("green".into()));
    for (settings, cause) in [
        ("[providers.office]\nbase_url = 'http://h'", "give [providers.office] one of them as its kind"),
        ("[providers.openai]\nkind = 'anthropic'", "built-in provider"),
        ("[providers.office]\nkind = 'local'", "cannot be of the kind local"),
        ("fallback_model = 'opnai/m'", "there is no provider"),
        ("[providers.office]\nkind = 'openai'\nkey_env = 'sk-secret'", "name of an environment variable"),
    ] {
        user.write("hivewright.toml", settings);
        let error = user.exits(2, &["doctor"])["error"].to_string();
        assert!(error.contains(cause) && !error.contains("sk-secret"), "{error}");
    }
}

#[test]
fn a_named_provider_never_gets_its_kinds_key() {
    let user = User::new(|_| Ok("green".into()));
    user.write("hivewright.toml", "[providers.office]\nkind = 'openai'\nkey_env = 'OFFICE_KEY'");
    let doctor = |variable: &str| {
        let mut command = user.command(&["doctor", "--model", "office/m"]);
        String::from_utf8(command.env(variable, "sk-secret").output().unwrap().stdout).unwrap()
    };
    assert!(doctor("OPENAI_API_KEY").contains("office/m needs an API key; set OFFICE_KEY"));
    assert!(!doctor("OFFICE_KEY").contains("needs an API key"));
}

#[test]
#[cfg(unix)]
fn a_skill_folder_brings_in_neither_hidden_files_nor_what_links_lead_to() {
    let user = User::new(copies_examples);
    user.ok(&["skill", "new", "notes"]);
    user.write("notes/.env", KEY);
    user.write("notes/references/terms.md", "Terms.");
    user.write("secret.txt", KEY);
    std::os::unix::fs::symlink("../secret.txt", user.path("notes/link")).unwrap();
    user.refused(&["skill", "add", "notes"], "leads out");
    std::fs::remove_file(user.path("notes/link")).unwrap();
    user.ok(&["skill", "add", "notes"]);
    let skill = user.ok(&["skill", "show", "notes"]);
    assert_eq!(skill["attachments"].as_object().unwrap().keys().collect::<Vec<_>>(), ["references/terms.md"]);
}
