//! `skill`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use hivewright_colony::live_student;
use hivewright_colony::queen::ServedVersion;
use hivewright_core::invalid;
use hivewright_core::lifecycle::Expected;
use hivewright_core::skill::Skill;
use hivewright_core::skill::folder::{self, Loaded};
use hivewright_core::text::{one_line, word};
use hivewright_store::{Standing, Store, Version};
use serde_json::json;

use super::allow::Allow;
use super::context::Context;
use super::expected::IfVersion;
use super::grader::GraderFlags;
use super::naming;
use super::output::{Output, Result};
use super::prompt::Prompt;
use super::reason::Why;
use super::sharing;
use super::terminal::{local_time, table};
use crate::{files, versions};

pub(super) const NO_SKILLS: &str = "No skills yet. Make one with `hivewright skill new NAME --prompt FILE`.";

#[derive(Subcommand)]
pub(super) enum Command {
    /// Make a skill from a prompt, or a folder to write one in
    New(New),
    #[command(flatten)]
    Sharing(sharing::Command),
    /// Let a skill read its references, and run its scripts in the sandbox
    Allow(Allow),
    /// List the skills
    List {
        /// List the archived skills instead
        #[arg(long)]
        archived: bool,
    },
    /// Show a skill's live version
    Show {
        /// The skill's name
        name: String,
        /// Show this version instead
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
    /// List every version of a skill
    History {
        /// The skill's name
        name: String,
    },
    /// Compare two versions; by default the live one and the one before it
    Diff {
        /// The skill's name
        name: String,
        /// The older version [default: the one before TO]
        from: Option<u32>,
        /// The newer version [default: the live one]
        to: Option<u32>,
    },
    /// Write a skill's live version as a folder
    Export {
        /// The skill's name
        name: String,
        /// A new or empty folder, or a folder of skills to put it in [default: NAME]
        dir: Option<PathBuf>,
        /// Export this version instead
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
    /// Submit a new prompt, another grader or an edited folder as a candidate
    Propose {
        /// The skill's name
        name: String,
        /// A folder that `skill export` wrote, with your edits
        #[arg(
            required_unless_present_any = ["Prompt", "GraderFlags"],
            conflicts_with_all = ["Prompt", "GraderFlags"]
        )]
        dir: Option<PathBuf>,
        #[command(flatten)]
        prompt: Prompt,
        #[command(flatten)]
        graders: GraderFlags,
        #[command(flatten)]
        expected: IfVersion,
    },
    /// Make the previous version live again
    Rollback {
        /// The skill's name
        name: String,
        /// Go back as far as this version
        #[arg(long, value_name = "N")]
        to: Option<u32>,
        #[command(flatten)]
        why: Why,
        #[command(flatten)]
        expected: IfVersion,
    },
    #[command(flatten)]
    Naming(naming::Command),
}

#[derive(Args)]
pub(super) struct New {
    /// Lower-case letters, digits and hyphens
    name: String,
    #[command(flatten)]
    prompt: Prompt,
    #[command(flatten)]
    graders: GraderFlags,
    /// What the skill does and when to use it
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Have a model write the instructions and choose the tools, from the description
    #[arg(long, requires = "description", conflicts_with = "Prompt")]
    draft: bool,
}

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let store = &context.store;
        match self {
            Self::New(arguments) => arguments.run(context).await,
            Self::Sharing(command) => command.run(context).await,
            Self::Allow(arguments) => arguments.run(context).await,
            Self::List { archived } => list(context, archived).await,
            Self::Naming(command) => command.run(context).await,
            Self::Show { name, version } => show(context, pick(context, &name, version).await?).await,
            Self::History { name } => history(context, &name).await,
            Self::Diff { name, from, to } => {
                let new = pick(context, &name, to).await?;
                let compared = versions::compare(store, from, &new).await?;
                let text = match compared.diff.as_str() {
                    "" if from.or(new.parent).is_none() => format!(
                        "No version of {name} came before this one. To see a change that is not live yet: \
                         hivewright candidate show {name}"
                    ),
                    "" => "No difference.".to_owned(),
                    diff => diff.to_owned(),
                };
                Ok(Output::new(&compared, text))
            }
            Self::Export { name, dir, version } => {
                export(store, &pick(context, &name, version).await?, dir).await
            }
            Self::Propose { name, dir, prompt, graders, expected } => {
                propose(context, name, dir, prompt, graders, expected.into()).await
            }
            Self::Rollback { name, to, why: Why { reason }, expected } => {
                let version = store.roll_back(&name, to, expected.into(), &context.person, &reason).await?;
                Ok(Output::new(
                    &version,
                    format!("{name} is back at version {}. The history is kept.", version.version),
                ))
            }
        }
    }
}

impl New {
    async fn run(self, context: &Context) -> Result<Output> {
        let prompt = self.prompt.read()?;
        let instructions =
            prompt.as_deref().unwrap_or("Say here what the model is to do with each input.").to_owned();
        let description = self.description.unwrap_or_else(|| one_line(&instructions, 200));
        let grader = self.graders.chosen().unwrap_or_default();
        let skill = Skill { name: self.name, description, instructions, grader, ..Skill::default() };
        if prompt.is_some() {
            return sharing::add(context, &skill, &[]).await;
        }
        skill.validate()?;
        let skill = if self.draft { context.colony()?.scout().draft_skill(skill).await? } else { skill };
        let name = &skill.name;
        let folder = folder::write(&skill, &BTreeMap::new())?;
        files::write_folder(Path::new(name), &folder)?;
        let text = format!("Wrote {name}/SKILL.md. Edit it, then run `hivewright skill add {name}`.");
        Ok(Output::new(json!({ "name": name, "path": name }), text))
    }
}

async fn pick(context: &Context, name: &str, number: Option<u32>) -> Result<Version> {
    let live = context.live_version(name).await?;
    Ok(context.store.version(name, number.unwrap_or(live.version)).await?)
}

fn standing(ServedVersion { version, proved_on }: &ServedVersion) -> String {
    match (proved_on, version.standing) {
        (Some(model), Standing::Proven) => format!("proven on {model}"),
        (Some(model), _) => format!("unproven here; proved on {model}"),
        (None, standing) => word(&standing),
    }
}

async fn list(context: &Context, archived: bool) -> Result<Output> {
    let store = &context.store;
    let versions = if archived { store.archived_versions().await? } else { store.live_versions().await? };
    let versions = context.queen().all_served(versions).await?;
    let row =
        |live: &ServedVersion| [live.version.name.clone(), live.version.version.to_string(), standing(live)];
    let empty = if archived { "No skill is archived." } else { NO_SKILLS };
    let mut text = table(["name", "version", "standing"], versions.iter().map(row), empty);
    if !archived {
        let library = crate::bundled::library();
        let bundled =
            Vec::from_iter(library.listed(store).await?.into_iter().map(|skill| skill.name.as_str()));
        text += &format!("\n\nBundled, and installed on first use: {}.", bundled.join(", "));
    }
    Ok(Output::new(&versions, text))
}

async fn show(context: &Context, version: Version) -> Result<Output> {
    let served = context.queen().served(version).await?;
    let version = &served.version;
    let skill = context.store.skill(&version.digest).await?;
    let mut text = format!(
        "{} version {} ({}, {})\n",
        version.name,
        version.version,
        standing(&served),
        version.digest.short()
    );
    for (part, content) in skill.parts().into_iter().filter(|(_, content)| !content.is_empty()) {
        text += &format!("\n[{part}]\n{content}\n");
    }
    let student = live_student(&context.store, version).await?;
    text.extend(student.iter().map(|status| format!("\n{}\n", status.describe())));
    Ok(Output::new(versions::with_content(&served, &skill, student.as_ref()), text))
}

async fn history(context: &Context, name: &str) -> Result<Output> {
    let live = context.store.live_version(name).await?.version;
    let versions = context.queen().all_served(context.store.history(name).await?).await?;
    let row = |served: &ServedVersion| {
        let version = &served.version;
        let number = format!("{}{}", version.version, if version.version == live { " (live)" } else { "" });
        let candidate = version.candidate.as_ref().map(ToString::to_string).unwrap_or_default();
        [
            number,
            local_time(version.created_at),
            standing(served),
            version.digest.short().to_owned(),
            candidate,
        ]
    };
    let entry = |served: &ServedVersion| {
        let mut entry = json!(served);
        entry["live"] = json!(served.version.version == live);
        entry
    };
    let text = table(["version", "since", "standing", "content", "candidate"], versions.iter().map(row), "");
    Ok(Output::new(versions.iter().map(entry).collect::<Vec<_>>(), text))
}

async fn export(store: &Store, version: &Version, dir: Option<PathBuf>) -> Result<Output> {
    let holds_skills = |dir: &Path| !files::is_vacant(dir) && !dir.join("SKILL.md").exists();
    let path = match dir {
        Some(dir) if holds_skills(&dir) => dir.join(&version.name),
        Some(dir) => dir,
        None => PathBuf::from(&version.name),
    };
    files::write_folder(&path, &versions::as_folder(store, &store.skill(&version.digest).await?).await?)?;
    if files::name_of(&path) != version.name {
        tracing::warn!("other agents and validators expect this folder to be named {}", version.name);
    }
    let name = &version.name;
    let number = version.version;
    let shown = path.display();
    let text = format!(
        "Wrote {name} version {number} to {shown}; the prompt is in SKILL.md.\n\
         To submit an edit: hivewright skill propose {name} {shown}"
    );
    Ok(Output::new(
        json!({ "name": version.name, "version": version.version, "path": path.to_string_lossy() }),
        text,
    ))
}

/// The folder `dir`, as an edit of the skill `name`.
async fn read_edit(store: &Store, name: &str, dir: &Path) -> Result<Loaded> {
    let shown = dir.display();
    if dir.is_file() && !files::name_of(dir).eq_ignore_ascii_case("SKILL.md") {
        return Err(
            invalid!("{shown} is not a skill folder; if it holds the prompt, pass --prompt {shown}").into()
        );
    }
    let loaded = files::read_skill(dir)?;
    versions::refuse_another_skill(store, name, &loaded.skill, shown).await?;
    Ok(loaded)
}

async fn propose(
    context: &Context,
    name: String,
    dir: Option<PathBuf>,
    prompt: Prompt,
    graders: GraderFlags,
    expected: Expected,
) -> Result<Output> {
    let store = &context.store;
    let base = context.live_version(&name).await?;
    expected.check_version(&name, base.version)?;
    let live = store.skill(&base.digest).await?;
    let (edited, blobs) = match dir {
        Some(dir) => read_edit(store, &name, &dir).await.map(|loaded| (loaded.skill, loaded.blobs))?,
        None => {
            let instructions = prompt.read()?.unwrap_or_else(|| live.instructions.clone());
            let grader = graders.chosen().unwrap_or_else(|| live.grader.clone());
            (Skill { instructions, grader, ..live.clone() }, Vec::new())
        }
    };
    let changes_grader = edited.grader != live.grader;
    let is_grader_alone = changes_grader && live == Skill { grader: live.grader.clone(), ..edited.clone() };
    if changes_grader && !is_grader_alone {
        tracing::warn!("this changes the grader; a replay grades both versions with the live one");
    }
    let id = store.propose(&base, &Skill { name, ..edited }, &blobs, None, &context.person).await?.id;
    let report = context.queen().report(&id).await?;
    let next = if is_grader_alone {
        format!(
            "A grader changes no answer, so a replay cannot prove it.\n\
             Next: hivewright candidate promote {id} --override \"a better grader\""
        )
    } else {
        format!("Next: hivewright candidate replay {id}")
    };
    Ok(Output::new(&report, format!("{}\nProposed {id}. {next}", report.diff)))
}
