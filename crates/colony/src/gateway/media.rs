//! The images, PDFs and sounds in an application's request.

use std::time::Duration;

use hivewright_core::input::Input;
use hivewright_core::media::{self, Kind, Support};
use hivewright_core::openai_media;
use hivewright_store::{Access, Store};
use serde_json::{Value, json};

use crate::Result;
use crate::media::{Presenter, Shown};

/// A reply does not wait longer than this for a file to be stored.
const PATIENCE: Duration = Duration::from_secs(5);

/// Stores a request's media, and returns its input with them as files. `None` where they cannot all be kept.
pub(super) async fn keep(store: &Store, body: &Value, input: &Input) -> Option<Input> {
    store.check_outage(Access::Write).ok()?;
    let (whole, contents) = openai_media::with_files(body, input)?;
    for bytes in contents {
        tokio::time::timeout(PATIENCE, store.put_file(&bytes)).await.ok()?.ok()?;
    }
    Some(whole)
}

/// Puts a PDF's text or a transcript in place of each part that the model lacks. Says whether there was any.
pub(super) async fn replace_lacked(body: &mut Value, presenter: Presenter<'_>) -> Result<bool> {
    let messages = body["messages"].as_array_mut().into_iter().flatten();
    let parts = messages.filter_map(|message| message.get_mut("content")?.as_array_mut()).flatten();
    let mut replaced = 0;
    for part in Vec::from_iter(parts) {
        let Some(kind) = openai_media::kind(part).filter(|kind| is_lacked(presenter, *kind)) else {
            continue;
        };
        let Some((format, bytes)) = openai_media::content(part) else { continue };
        if format.kind != kind {
            continue;
        }
        replaced += 1;
        media::check_limits(replaced, 0)?;
        match presenter.as_text(&media::numbered_name(replaced, format), format, bytes).await? {
            Shown::Text(text) => *part = json!({ "type": "text", "text": text }),
            Shown::Not(why) => return Err(why.into()),
            Shown::Media(_) => {}
        }
    }
    Ok(replaced > 0)
}

/// What a server may take is passed on, unless a transcriber was named for it.
fn is_lacked(presenter: Presenter<'_>, kind: Kind) -> bool {
    match presenter.support(kind) {
        Support::Yes => false,
        Support::Unknown => kind == Kind::Sound && presenter.transcriber.is_some(),
        Support::No => true,
    }
}
