//! Giving a model an image, a PDF or a sound: as it is, as its text, or not at all.

use async_trait::async_trait;
use hivewright_core::chat::{Message, Request};
use hivewright_core::input::Input;
use hivewright_core::media::{Format, Kind, MAX_FILES, Media, Support};
use hivewright_core::skill::Skill;
use hivewright_core::toolkit::Snapshot;
use hivewright_core::{Invalid, invalid};
use hivewright_model::Fault;
use hivewright_store::Store;
use tokio::sync::Semaphore;

use crate::blocking::on_thread;
use crate::budget::Budget;
use crate::{Error, ModelConfig, Models, Result};

/// Each is a process, which may take much memory.
static PDF_READERS: Semaphore = Semaphore::const_new(4);

/// The media that the work is about. What lies deeper in a folder, such as a site's icons, is left to any tools.
pub(crate) fn chief_media(input: &Input, skill: &Skill) -> Snapshot {
    let is_chief =
        |path: &str| skill.allowed_tools.is_empty() || !path.contains('/') || input.text.contains(path);
    let chief = input.files.iter().filter(|(path, _)| Format::named(path).is_some() && is_chief(path));
    chief.map(|(path, file)| (path.clone(), file.clone())).collect()
}

/// A file's text, or why it has none.
pub(crate) type Reading = std::result::Result<String, Invalid>;

pub(crate) async fn pdf_text(name: &str, bytes: &[u8]) -> Result<Reading> {
    let _turn = PDF_READERS.acquire().await;
    let name = name.to_owned();
    let bytes = bytes.to_vec();
    on_thread(move || hivewright_tools::pdf_text(&name, &bytes)).await
}

/// A file's text, if it has any. A PDF is slow to read, so it is left to `as_pdf`, which is otherwise not awaited.
pub(crate) async fn readable_text(
    path: &str,
    bytes: &[u8],
    as_pdf: impl Future<Output = Result<Reading>>,
) -> Result<Option<String>> {
    if hivewright_tools::is_pdf(bytes) {
        return Ok(as_pdf.await?.ok());
    }
    Ok(hivewright_tools::readable_text(path, bytes))
}

/// Turns sounds and PDFs into text, and pays for that.
#[async_trait]
pub(crate) trait MediaReader: Sync {
    async fn read_pdf(&self, name: &str, bytes: &[u8]) -> Result<Reading> {
        pdf_text(name, bytes).await
    }

    /// The transcript, or the transcriber's reason for not taking the sound.
    async fn transcribe(
        &self,
        model: &ModelConfig,
        sound: Media,
    ) -> Result<std::result::Result<String, String>>;
}

pub(crate) fn transcription(model: &ModelConfig, sound: Media) -> Request {
    let messages = vec![Message { media: vec![sound], ..Message::default() }];
    Request { messages, max_output_tokens: model.max_output_tokens, ..Request::default() }
}

#[async_trait]
impl MediaReader for Budget {
    async fn transcribe(
        &self,
        model: &ModelConfig,
        sound: Media,
    ) -> Result<std::result::Result<String, String>> {
        match self.call(&model.client, &transcription(model, sound), "transcript").await {
            Err(Error::Model(error)) if error.fault == Fault::Prompt => Ok(Err(error.message)),
            reply => Ok(Ok(reply?.text)),
        }
    }
}

pub(crate) enum Shown {
    Media(Media),
    /// With a line that says what it is.
    Text(String),
    Not(Invalid),
}

/// What one model is given of some files.
#[derive(Default)]
pub(crate) struct Attachments {
    pub(crate) media: Vec<Media>,
    /// A paragraph for each PDF and sound that the model gets as text.
    pub(crate) text: String,
    /// Why each of the rest is left out.
    pub(crate) unseen: Vec<Invalid>,
}

impl Attachments {
    pub(crate) fn add(&mut self, shown: Shown) {
        match shown {
            Shown::Media(media) => self.media.push(media),
            Shown::Text(text) => self.text += &format!("\n\n{text}"),
            Shown::Not(why) => self.unseen.push(why),
        }
    }
}

/// Decides in what form one model gets a file.
#[derive(Clone, Copy)]
pub(crate) struct Presenter<'a> {
    model: &'a ModelConfig,
    pub(crate) transcriber: Option<&'a ModelConfig>,
    reader: &'a dyn MediaReader,
}

impl<'a> Presenter<'a> {
    pub(crate) fn new(model: &'a ModelConfig, models: &'a Models, reader: &'a dyn MediaReader) -> Self {
        Self { model, transcriber: models.transcriber.as_ref(), reader }
    }

    pub(crate) fn support(&self, kind: Kind) -> Support {
        self.model.media.of(kind)
    }

    /// The file itself only if the model is known to take it.
    pub(crate) async fn show(&self, name: &str, format: Format, bytes: &[u8]) -> Result<Shown> {
        match self.support(format.kind) {
            Support::Yes => Ok(Shown::Media(Media::new(name, format, bytes))),
            Support::Unknown | Support::No => {
                Ok(self.as_text(name, format, bytes).await?.map_or_else(Shown::Not, Shown::Text))
            }
        }
    }

    /// For a model that reads an input beside the one that answers it.
    pub(crate) async fn show_all(&self, store: &Store, input: &Input, skill: &Skill) -> Result<Attachments> {
        let mut attachments = Attachments::default();
        for (path, file) in chief_media(input, skill).iter().take(MAX_FILES) {
            let bytes = store.blob(&file.digest).await?;
            if let Some(format) = Format::of(&bytes) {
                attachments.add(self.show(path, format, &bytes).await?);
            }
        }
        Ok(attachments)
    }

    /// With a line that says what it is.
    pub(crate) async fn as_text(&self, name: &str, format: Format, bytes: &[u8]) -> Result<Reading> {
        let (heading, text) = match (format.kind, self.transcriber) {
            (Kind::Pdf, _) => {
                let text = self.reader.read_pdf(name, bytes).await?;
                ("The text of", text.map_err(|why| invalid!("{why}, and {}", self.lacks("it", Kind::Pdf))))
            }
            (Kind::Sound, Some(transcriber)) => {
                let said = self.reader.transcribe(transcriber, Media::new(name, format, bytes)).await?;
                ("A transcript of", said.map_err(|why| invalid!("{name} cannot be transcribed: {why}")))
            }
            (kind, _) => return Ok(Err(self.lacks(name, kind))),
        };
        Ok(text.map(|text| format!("{heading} {name}:\n{text}")))
    }

    fn lacks(&self, name: &str, kind: Kind) -> Invalid {
        let model = self.model.client.name();
        let (setting, remedy) = match kind {
            Kind::Image => ("image", "use a model that takes images"),
            Kind::Pdf => ("pdf", "use a model that takes PDFs"),
            Kind::Sound => {
                ("sound", "name a `transcriber` in hivewright.toml, or use a model that takes sound")
            }
        };
        match self.support(kind) {
            Support::Unknown => invalid!(
                "{model} is not known to take {name}; if it does, add \"{setting}\" to `media` under \
                 [providers.{}], or else {remedy}",
                model.provider
            ),
            _ => invalid!("{model} cannot be given {name}; {remedy}"),
        }
    }
}
