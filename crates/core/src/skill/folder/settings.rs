//! `skill.toml`: the settings that the Agent Skills format has no place for.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::layout::{SKILL_MD, SKILL_TOML, check_path};
use super::reader::FolderReader;
use crate::canary::Terms;
use crate::chat::Constraint;
use crate::grader::{Grader, Graders, Weighted};
use crate::skill::{Skill, Workflow};
use crate::student::{Student, Threshold};
use crate::{Digest, Invalid, invalid};

const SCHEMA_FILE: &str = "schema_file";
/// The metadata key that names a grader with default settings.
const SHORTHAND: &str = "grader";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    model: Option<String>,
    max_output_tokens: Option<u32>,
    /// Files that are attachments although they have the name of one of Hivewright's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) attachments: Vec<String>,
    /// A table for each grader, whose schema may be in a file because TOML has no null.
    grader: Option<toml::Value>,
    output: Option<Output>,
    nearest: Option<Nearest>,
    #[serde(skip_serializing_if = "Workflow::is_default")]
    work: Workflow,
    #[serde(skip_serializing_if = "Terms::is_default")]
    canary: Terms,
    student: Option<StudentTable>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StudentTable {
    encoder: String,
    rows: usize,
    margin: f64,
    similarity: f64,
    agreement: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Output {
    labels: Option<Vec<String>>,
    schema_file: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Nearest {
    count: usize,
    encoder: Option<String>,
}

impl Settings {
    pub(super) fn nearest_count(&self) -> Option<usize> {
        self.nearest.as_ref().map(|nearest| nearest.count)
    }

    pub(super) fn nearest_encoder(&self) -> Option<String> {
        self.nearest.as_ref()?.encoder.clone()
    }

    /// The student, with its weights from the file at `path`.
    pub(super) fn student<'a>(
        &self,
        path: &str,
        folder: &mut FolderReader<'a>,
    ) -> Result<Option<(Student, &'a [u8])>, Invalid> {
        let Some(&StudentTable { ref encoder, rows, margin, similarity, agreement }) = self.student.as_ref()
        else {
            return Ok(None);
        };
        let bytes = folder.bytes(path).ok_or_else(|| {
            invalid!(
                "{SKILL_TOML} has [student], and {path} is missing; restore the file or remove the table"
            )
        })?;
        let threshold = Threshold { margin, similarity };
        let student =
            Student { encoder: encoder.clone(), weights: Digest::of(bytes), rows, threshold, agreement };
        Ok(Some((student, bytes)))
    }

    /// Sets all of the skill that this file holds, but for its examples and its student.
    pub(super) fn apply(&self, skill: &mut Skill, folder: &mut FolderReader<'_>) -> Result<(), Invalid> {
        skill.max_output_tokens = self.max_output_tokens;
        skill.work = self.work.clone();
        skill.model = self.model.clone();
        skill.canary = self.canary;
        skill.output = match &self.output {
            None => None,
            Some(Output { labels: Some(labels), schema_file: None }) => {
                Some(Constraint::Labels(labels.clone()))
            }
            Some(Output { labels: None, schema_file: Some(path) }) => {
                Some(Constraint::Schema(schema(path, folder)?))
            }
            Some(_) => return Err(invalid!("{SKILL_TOML}: [output] takes either labels or {SCHEMA_FILE}")),
        };
        let Some(tables) = &self.grader else { return apply_shorthand(skill, &mut folder.warnings) };
        skill.grader = graders(tables, folder)?;
        if skill.metadata.contains_key(SHORTHAND) {
            folder.warnings.push(format!("[grader] in {SKILL_TOML} overrules metadata.grader in {SKILL_MD}"));
        }
        Ok(())
    }

    /// `save` puts a schema in a file, under the given name if that is free, and returns its path.
    pub(super) fn of(
        skill: &Skill,
        attachments: Vec<String>,
        mut save: impl FnMut(&str, &Value) -> String,
    ) -> Result<Self, Invalid> {
        let mut tables = Vec::new();
        for (mut each, number) in skill.grader.iter().cloned().zip(1..) {
            let schema =
                if let Grader::Json { schema, .. } = &mut each.grader { schema.take() } else { None };
            let mut table = toml::Table::try_from(&each).map_err(unwritable)?;
            let file = if number == 1 {
                "grader.schema.json".to_owned()
            } else {
                format!("grader-{number}.schema.json")
            };
            table.extend(schema.map(|schema| (SCHEMA_FILE.to_owned(), save(&file, &schema).into())));
            tables.push(toml::Value::Table(table));
        }
        let tables = if tables.len() == 1 { tables.remove(0) } else { toml::Value::Array(tables) };
        // The default grader is spelled out only where metadata would otherwise be taken for the shorthand.
        let grader =
            (skill.grader != Graders::default() || skill.metadata.contains_key(SHORTHAND)).then_some(tables);
        let output = skill.output.as_ref().map(|output| match output {
            Constraint::Labels(labels) => Output { labels: Some(labels.clone()), schema_file: None },
            Constraint::Schema(schema) => {
                Output { labels: None, schema_file: Some(save("output.schema.json", schema)) }
            }
        });
        let nearest = skill
            .nearest
            .as_ref()
            .map(|nearest| Nearest { count: nearest.count, encoder: nearest.encoder.clone() });
        let student = skill.student.as_ref().map(|student| StudentTable {
            encoder: student.encoder.clone(),
            rows: student.rows,
            margin: student.threshold.margin,
            similarity: student.threshold.similarity,
            agreement: student.agreement,
        });
        Ok(Self {
            max_output_tokens: skill.max_output_tokens,
            attachments,
            grader,
            output,
            nearest,
            work: skill.work.clone(),
            model: skill.model.clone(),
            canary: skill.canary,
            student,
        })
    }

    /// Empty when there is nothing to say.
    pub(super) fn to_toml(&self) -> Result<String, Invalid> {
        toml::to_string_pretty(self).map_err(unwritable)
    }
}

fn unwritable(error: toml::ser::Error) -> Invalid {
    invalid!("{SKILL_TOML} cannot be written: {error}")
}

fn graders(tables: &toml::Value, folder: &mut FolderReader<'_>) -> Result<Graders, Invalid> {
    let mut read = |table: &toml::Value, place: String| {
        grader(table, folder).map_err(|error| invalid!("{SKILL_TOML}, {place}: {error}"))
    };
    match tables.as_array() {
        Some(tables) => (tables.iter().zip(1..))
            .map(|(table, number)| read(table, format!("[[grader]] number {number}")))
            .collect(),
        None => std::iter::once(read(tables, "[grader]".to_owned())).collect(),
    }
}

fn grader(table: &toml::Value, folder: &mut FolderReader<'_>) -> Result<Weighted, Invalid> {
    let mut table = table
        .as_table()
        .cloned()
        .ok_or_else(|| invalid!("a grader is a table with a kind, such as kind = \"equality\""))?;
    let schema_file = table.remove(SCHEMA_FILE);
    let mut read: Weighted =
        table.try_into().map_err(|error: toml::de::Error| invalid!("{}", error.message()))?;
    match (&mut read.grader, schema_file) {
        (_, None) => {}
        (Grader::Json { schema: slot @ None, .. }, Some(toml::Value::String(path))) => {
            *slot = Some(schema(&path, folder)?);
        }
        _ => {
            return Err(invalid!("{SCHEMA_FILE} must be a path, for a json grader that has no other schema"));
        }
    }
    Ok(read)
}

fn schema(path: &str, folder: &mut FolderReader<'_>) -> Result<Value, Invalid> {
    let path = path.trim_start_matches("./");
    check_path(path)?;
    let text =
        folder.text(path)?.ok_or_else(|| invalid!("{SCHEMA_FILE} {path:?} is not in the skill's folder"))?;
    serde_json::from_str(&text).map_err(|error| invalid!("{path} is not valid JSON: {error}"))
}

/// A third party may mean something else by the key, so an unknown value stays metadata.
fn apply_shorthand(skill: &mut Skill, warnings: &mut Vec<String>) -> Result<(), Invalid> {
    let Some(kind) = skill.metadata.get(SHORTHAND).map(|kind| kind.trim().to_lowercase()) else {
        return Ok(());
    };
    if kind == "judge" {
        return Err(invalid!("a judge needs a rubric; give [grader] a kind and a rubric in {SKILL_TOML}"));
    }
    let named =
        serde_json::from_value::<Grader>(json!({ "kind": kind })).map_err(|error| invalid!("{error}"));
    match named.and_then(|grader| grader.validate().map(|()| grader)) {
        Ok(grader) => {
            skill.grader = grader.into();
            skill.metadata.remove(SHORTHAND);
        }
        Err(error) => {
            warnings.push(format!("metadata.grader names no grader ({error}), so equality is used"))
        }
    }
    Ok(())
}
