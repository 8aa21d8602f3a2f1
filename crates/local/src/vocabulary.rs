//! Between text and tokens: the chat template, the tokenizer, and grammars for constrained output.

use anyhow::{Context, Result, ensure};
use hivewright_core::chat::{Constraint, Message};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokEnv;
use llguidance::{Matcher, ParserFactory};
use minijinja::{Environment, ErrorKind, context};
use serde_json::{Value, json};
use toktrie_hf_tokenizers::ByteTokenizer;

use crate::files::ModelFiles;

pub(crate) struct Vocabulary {
    tokens: TokEnv,
    grammars: ParserFactory,
    templates: Environment<'static>,
    /// Texts such as `<|im_end|>` that the tokenizer reads as structure.
    markers: Vec<String>,
    ends: Vec<u32>,
}

impl Vocabulary {
    pub(crate) fn load(files: &ModelFiles) -> Result<Self> {
        // `from_file` is generic, and would have this crate compile the tokenizer's whole parser again.
        let read = || ByteTokenizer::from_json_bytes(&std::fs::read(&files.tokenizer)?);
        let mut tokenizer = read().with_context(|| format!("cannot read {}", files.tokenizer.display()))?;
        let settings = &files.tokenizer_config;
        let text =
            |token: &Value| token.get("content").unwrap_or(token).as_str().unwrap_or_default().to_owned();
        let bos = text(&settings.bos_token);
        let eos = text(&settings.eos_token);
        let mut ends = files.config.end_tokens();
        ends.extend(tokenizer.hf_tokenizer.token_to_id(&eos).filter(|token| !ends.contains(token)));
        let known = |&token: &u32| token < tokenizer.tokrx_info().vocab_size;
        ensure!(!ends.is_empty() && ends.iter().all(known), "the model names no valid end-of-text token");
        tokenizer.set_eos_tokens(&ends);
        let added = tokenizer.hf_tokenizer.get_added_tokens_decoder().into_values();
        let markers = added.filter(|token| token.special).map(|token| token.content).collect();

        let mut templates = Environment::new();
        templates.set_trim_blocks(true);
        templates.set_lstrip_blocks(true);
        templates.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        templates.add_global("bos_token", bos);
        templates.add_global("eos_token", eos);
        templates.add_function("raise_exception", |message: String| {
            Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        templates.add_template_owned("chat", settings.chat_template.clone().unwrap_or_default())?;

        let tokens = tokenizer.into_tok_env(Some(files.config.vocab_size))?;
        let mut grammars = ParserFactory::new_simple(&tokens)?;
        grammars.quiet();
        Ok(Self { tokens, grammars, templates, markers, ends })
    }

    pub(crate) fn encode(&self, messages: &[Message]) -> Result<Vec<u32>> {
        let messages: Vec<Message> = messages
            .iter()
            .map(|message| Message::new(message.role, self.defused(&message.content)))
            .collect();
        let template = self.templates.get_template("chat")?;
        let prompt = template.render(context! { messages, add_generation_prompt => true });
        Ok(self.tokens.tokenize(&prompt.context("the model's chat template failed")?))
    }

    /// Breaks each marker with a zero-width space, so that a user's text cannot end its turn and open another.
    fn defused(&self, text: &str) -> String {
        self.markers.iter().filter(|marker| text.contains(*marker)).fold(text.to_owned(), |text, marker| {
            let (first, rest) = marker.split_at(marker.ceil_char_boundary(1));
            text.replace(marker, &format!("{first}\u{200B}{rest}"))
        })
    }

    pub(crate) fn decode(&self, tokens: &[u32]) -> String {
        String::from_utf8_lossy(&self.tokens.tok_trie().decode_ext(tokens, false)).trim().to_owned()
    }

    pub(crate) fn is_end(&self, token: u32) -> bool {
        self.ends.contains(&token)
    }

    pub(crate) fn matcher(&self, constraint: &Constraint) -> Result<Matcher> {
        let grammar = match constraint {
            Constraint::Labels(labels) => {
                let quoted: Vec<String> = labels.iter().map(|label| json!(label).to_string()).collect();
                TopLevelGrammar::from_lark(format!("start: LABEL\nLABEL: {}", quoted.join(" | ")))
            }
            Constraint::Schema(schema) => {
                // Fixed spacing makes keys and punctuation forced tokens, and leaves no room for endless blanks.
                let mut schema = schema.as_object().cloned().unwrap_or_default();
                let spacing =
                    json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
                schema.insert("x-guidance".to_owned(), spacing);
                TopLevelGrammar::from_json_schema(schema.into())
            }
        };
        Ok(Matcher::new(Ok(self.grammars.create_parser(grammar)?)))
    }
}
