//! The images, PDFs and sounds that a request in OpenAI's chat format carries.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::input::Input;
use crate::media::{Format, Kind, Media, MediaFile, Numbered};
use crate::openai::{self, is_media};

/// What a part says that it is.
pub fn kind(part: &Value) -> Option<Kind> {
    match part["type"].as_str()? {
        "image_url" => Some(Kind::Image),
        "input_audio" => Some(Kind::Sound),
        "file" => Some(Kind::Pdf),
        _ => None,
    }
}

/// The content of a part that has it inline, in a known format.
pub fn content(part: &Value) -> Option<(Format, Vec<u8>)> {
    let places = [
        &part["image_url"]["url"],
        &part["image_url"],
        &part["input_audio"]["data"],
        &part["file"]["file_data"],
    ];
    let text = places.into_iter().find_map(Value::as_str)?;
    let data = text.split_once(";base64,").map_or(text, |(_, data)| data);
    let bytes = BASE64_STANDARD.decode(data).ok()?;
    Some((Format::of(&bytes)?, bytes))
}

pub fn part(media: &Media) -> Value {
    let Format { kind, media_type, extension } = media.format;
    let url = || format!("data:{media_type};base64,{}", media.base64);
    match kind {
        Kind::Image => json!({ "type": "image_url", "image_url": { "url": url() } }),
        Kind::Pdf => json!({ "type": "file", "file": { "filename": media.name, "file_data": url() } }),
        Kind::Sound => {
            json!({ "type": "input_audio", "input_audio": { "data": &*media.base64, "format": extension } })
        }
    }
}

/// A request's input with its media as files, and their contents. `None` unless all of it is inline, within the limits,
/// and in the user's last message.
pub fn with_files(body: &Value, input: &Input) -> Option<(Input, Vec<Vec<u8>>)> {
    let messages = body["messages"].as_array()?;
    let last = messages.iter().rposition(|message| message["role"] == "user")?;
    let has_media = |message: &Value| message["content"].as_array().into_iter().flatten().any(is_media);
    if messages.iter().enumerate().any(|(at, message)| has_media(message) != (at == last)) {
        return None;
    }
    let (media, texts): (Vec<_>, Vec<_>) =
        messages[last]["content"].as_array()?.iter().partition(|part| is_media(part));
    let mut numbered = Numbered::default();
    let mut contents = Vec::new();
    for part in media {
        let (_, bytes) = content(part)?;
        numbered.add(MediaFile::of(&bytes)?).ok()?;
        contents.push(bytes);
    }
    let text = openai::messages(&[json!({ "content": texts })]).pop()?.content;
    let mut whole = Input { text, files: numbered.files, ..input.clone() }.checked().ok()?;
    whole.conversation.iter_mut().for_each(|conversation| conversation.partial = false);
    whole.conversation.take_if(|conversation| **conversation == Default::default());
    Some((whole, contents))
}
