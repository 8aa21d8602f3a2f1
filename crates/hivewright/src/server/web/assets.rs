//! The templates, styles and scripts that are built into the binary.

use std::collections::BTreeMap;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use hivewright_colony::Error;
use hivewright_core::Digest;
use include_dir::{Dir, File, include_dir};
use minijinja::{Environment, UndefinedBehavior, Value};

use super::filters;
use crate::server::problem::Problem;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/web/templates");
static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/web/static");

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; connect-src 'self'; \
                      frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) struct Assets(Environment<'static>);

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::Failed(format!("this build's dashboard is broken: {error}"))
}

impl Assets {
    pub(super) fn load() -> Result<Self, Error> {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        templates.set_trim_blocks(true);
        templates.set_lstrip_blocks(true);
        filters::add_to(&mut templates);
        // Each is compiled when it is first drawn, so a server that shows no page holds none.
        templates
            .set_loader(|name| Ok(TEMPLATES.get_file(name).and_then(File::contents_utf8).map(str::to_owned)));
        let terms: BTreeMap<String, String> =
            toml::from_str(include_str!("../../../web/terms.toml")).map_err(unusable)?;
        templates.add_global("terms", terms);
        // The address changes with the content, so a browser may keep each file for good.
        let edition = Digest::of_parts(FILES.files().filter_map(|file| file.contents_utf8()));
        templates.add_global("assets", Value::from_safe_string(format!("/assets/{}", edition.short())));
        Ok(Self(templates))
    }

    pub(super) fn page(
        &self,
        status: StatusCode,
        template: &str,
        context: Value,
    ) -> Result<Response, Problem> {
        let html =
            self.0.get_template(template).and_then(|template| template.render(context)).map_err(|error| {
                tracing::error!("{error}");
                Problem::new(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    format!("the page could not be drawn: {error}"),
                )
            })?;
        let headers = [(header::CONTENT_SECURITY_POLICY, POLICY), (header::REFERRER_POLICY, "same-origin")];
        Ok((status, headers, Html(html)).into_response())
    }
}

pub(super) async fn file(Path((_, name)): Path<(String, String)>) -> Result<Response, StatusCode> {
    let file = FILES.get_file(&name).ok_or(StatusCode::NOT_FOUND)?;
    let kind = mime_guess::from_path(&name).first_raw().ok_or(StatusCode::NOT_FOUND)?;
    let headers = [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000, immutable")];
    Ok((headers, file.contents()).into_response())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_template_compiles() {
        let Assets(templates) = Assets::load().unwrap();
        assert!(TEMPLATES.files().count() > 0);
        for file in TEMPLATES.files() {
            templates.get_template(file.path().to_str().unwrap()).unwrap();
        }
    }
}
