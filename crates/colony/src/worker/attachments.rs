//! What a Worker and its judge are given of the input's files, beside what tools can read.

use async_trait::async_trait;
use hivewright_core::media::{self, Format, Kind, Media, Support};
use hivewright_core::text::checked;
use hivewright_core::{Digest, Invalid, invalid};

use super::job::Job;
use crate::media::{
    Attachments, MediaReader, Presenter, Reading, Shown, chief_media, pdf_text, readable_text, transcription,
};
use crate::{Error, ModelConfig, Result};

#[async_trait]
impl MediaReader for Job<'_> {
    async fn read_pdf(&self, name: &str, bytes: &[u8]) -> Result<Reading> {
        let key = (name.to_owned(), Digest::of(bytes));
        if let Some(known) = self.totals().pdf_texts.get(&key) {
            return Ok(known.clone());
        }
        let text = pdf_text(name, bytes).await?;
        self.totals().pdf_texts.insert(key, text.clone());
        Ok(text)
    }

    /// It is a step of its own, made once for the Worker and the judge.
    async fn transcribe(
        &self,
        model: &ModelConfig,
        sound: Media,
    ) -> Result<std::result::Result<String, String>> {
        let lane = format!("transcript of {}", sound.name);
        if let Some(known) = self.totals().transcripts.get(&lane) {
            return Ok(known.clone());
        }
        let mut log = self.log(&lane).until(self.clock.ends);
        let said = log.call_model(model, &transcription(model, sound)).await?.map(|reply| reply.text);
        self.totals().transcripts.insert(lane, said.clone());
        Ok(said)
    }
}

impl Job<'_> {
    fn presenter<'p>(&'p self, model: &'p ModelConfig) -> Presenter<'p> {
        Presenter::new(model, self.runtime.versions.models, self)
    }

    fn has_tools(&self) -> bool {
        !self.version.skill().allowed_tools.is_empty()
    }

    /// A file's text, if it has any.
    pub(super) async fn readable_text(&self, path: &str, bytes: &[u8]) -> Result<Option<String>> {
        readable_text(path, bytes, self.read_pdf(path, bytes)).await
    }

    /// What goes with the user's message.
    pub(super) async fn attachments(&self) -> Result<&Attachments> {
        static NONE: Attachments = Attachments { media: Vec::new(), text: String::new(), unseen: Vec::new() };
        if self.input.files.is_empty() {
            return Ok(&NONE);
        }
        let read = async || match self.has_tools() {
            true => self.beside_tools().await,
            false => self.whole_inputs().await,
        };
        Ok(self.attachments.get_or_try_init(|| Box::pin(async { read().await.map(Box::new) })).await?)
    }

    /// With no tool to read them, the files are part of the message, and one that cannot be is a refusal.
    async fn whole_inputs(&self) -> Result<Attachments> {
        let presenter = self.presenter(self.version.model()?);
        let mut attachments = Attachments::default();
        let mut sizes = Vec::new();
        for (path, file) in &self.input.files {
            let bytes = self.blob(&file.digest).await?;
            let Some(format) = Format::of(&bytes) else {
                attachments.add(Shown::Text(format!("{path}:\n{}", self.text_of(path, &bytes)?)));
                continue;
            };
            sizes.push(bytes.len() as u64);
            media::check_limits(sizes.len(), sizes.iter().sum())?;
            // An image has no other form, so a model that may take it is tried.
            let is_tried = format.kind == Kind::Image && presenter.support(Kind::Image) == Support::Unknown;
            attachments.add(match is_tried {
                true => Shown::Media(Media::new(path, format, &bytes)),
                false => presenter.show(path, format, &bytes).await?,
            });
            if let Some(why) = attachments.unseen.pop() {
                return Err(why.into());
            }
        }
        checked("the text of the input files", &attachments.text)?;
        Ok(attachments)
    }

    fn text_of(&self, path: &str, bytes: &[u8]) -> std::result::Result<String, Invalid> {
        hivewright_tools::readable_text(path, bytes).ok_or_else(|| {
            let name = &self.version.skill().name;
            invalid!(
                "{path} is not text, and {name} has no tools to read it; it takes {}",
                media::FORMAT_NAMES
            )
        })
    }

    /// A script may read what the model cannot, so nothing is refused.
    async fn beside_tools(&self) -> Result<Attachments> {
        let presenter = self.presenter(self.version.model()?);
        let mut attachments = Attachments::default();
        let chief = chief_media(self.input, self.version.skill());
        if let Err(why) = media::check_limits(chief.len(), 0) {
            attachments.add(Shown::Not(invalid!("the model is shown none of the input's media, as {why}")));
            return Ok(attachments);
        }
        for (path, file) in &chief {
            let bytes = self.blob(&file.digest).await?;
            let Some(format) = Format::of(&bytes) else { continue };
            // A PDF's text is shown among the files, and tools can read it.
            let is_readable = format.kind == Kind::Pdf && self.read_pdf(path, &bytes).await?.is_ok();
            if !is_readable {
                attachments.add(presenter.show(path, format, &bytes).await?);
            }
        }
        Ok(attachments)
    }

    /// The input's text for the judge, and what goes with it. Without a reference, it cannot judge an answer about what
    /// it cannot see.
    pub(super) async fn for_judge(
        &self,
        has_reference: bool,
    ) -> Result<std::result::Result<(String, &Attachments), String>> {
        let presenter = self.presenter(self.runtime.judge);
        let show = async || {
            presenter.show_all(self.runtime.store, self.input, self.reference.skill()).await.map(Box::new)
        };
        let attachments: &Attachments =
            match self.judges_attachments.get_or_try_init(|| Box::pin(show())).await {
                Err(Error::OutOfTime(reason)) => return Ok(Err(reason)),
                shown => shown?,
            };
        Ok(match attachments.unseen.first().filter(|_| !has_reference && !self.has_tools()) {
            Some(why) => Err(format!("the judge cannot grade it: {why}")),
            None => Ok((self.input.full_text() + &attachments.text, attachments)),
        })
    }
}
