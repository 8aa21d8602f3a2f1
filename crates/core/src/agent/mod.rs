//! The agent loop as a state machine. It says what to do next; its caller does it, and tells it the result. Fed the
//! same results, it reaches the same state, which is how a task resumes.

mod action;
mod direct;
mod transcript;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use self::action::{Call, ParsedReply};
pub use self::direct::Direct;
use self::direct::Saving;
use self::transcript::{ModelTurn, Transcript};
use crate::chat::{Reply, Request, ToolCall, ToolSpec};
use crate::text::{clip_middle, estimate_tokens};

/// What is asked for again in much the same words would otherwise fail in the same way.
pub const RETRY_TEMPERATURE: f32 = 0.5;
const MAX_MALFORMED: usize = 4;
/// The same call with the same result this many times, with no file changed between, means that nothing is moving.
const MAX_REPEATS: usize = 3;

/// How a model is offered its tools.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolCalls {
    #[default]
    Native,
    /// Every reply is constrained to a JSON action, for models with no tool calls of their own.
    Schema,
}

/// Time is capped by the task's clock, and tokens and money by its budget.
#[derive(Debug, Clone, Copy)]
pub struct Caps {
    /// Replies from the model, counted afresh each time that it is told to go on.
    pub turns: usize,
    /// The estimated size past which history is compacted.
    pub context_tokens: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    CallModel(Arc<Request>),
    CallTool(ToolCall, Value),
    End(Ending),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// The model's final answer.
    Done(String),
    /// An agent with no tools of its own called those of the application that it answers. This is the reply in words.
    CallsApplication(String),
    /// It was stopped, for this reason. Its files may be good all the same.
    Stopped(String),
}

#[derive(Debug, Clone)]
pub struct Agent {
    transcript: Transcript,
    tools: Vec<ToolSpec>,
    style: ToolCalls,
    caps: Caps,
    /// The last reply tried to call a tool in its text, so the next is constrained.
    constrain_next: bool,
    /// A reply that is one call written as text, and nothing else, is taken as that call.
    takes_bare_calls: bool,
    /// The tool whose last call was a repeat.
    repeating: Option<String>,
    malformed: usize,
    replies: usize,
    direct: Option<Direct>,
    /// Calls and their results since a file last changed.
    unproductive: Vec<(crate::Digest, crate::Digest)>,
    ending: Option<Ending>,
}

impl Agent {
    /// `tools` is the boundary: a call to any other is never passed on.
    pub fn new(opening: Request, tools: Vec<ToolSpec>, style: ToolCalls, caps: Caps) -> Self {
        Self {
            transcript: Transcript::new(opening),
            tools,
            style,
            caps,
            constrain_next: false,
            takes_bare_calls: true,
            repeating: None,
            malformed: 0,
            replies: 0,
            direct: None,
            unproductive: Vec::new(),
            ending: None,
        }
    }

    /// The model is offered no tools. If it calls one all the same, it goes on with them.
    #[must_use]
    pub fn directly(self, direct: Option<Direct>) -> Self {
        Self { direct, ..self }
    }

    /// A record from a release that asked again for every call in text can only be followed without them.
    #[must_use]
    pub fn taking_bare_calls(self, takes_bare_calls: bool) -> Self {
        Self { takes_bare_calls, ..self }
    }

    pub fn is_direct(&self) -> bool {
        self.direct.is_some()
    }

    pub fn next(&self) -> Next {
        let stop = |reason: String| Next::End(Ending::Stopped(reason));
        match (&self.ending, self.pending()) {
            (None | Some(Ending::Done(_)), Some(pending)) => {
                Next::CallTool(pending.call.clone(), pending.arguments.clone())
            }
            (Some(ending), _) => Next::End(ending.clone()),
            _ if self.malformed >= MAX_MALFORMED => {
                stop(format!("{MAX_MALFORMED} replies in a row could not be used"))
            }
            _ if self.replies >= self.caps.turns => {
                stop(format!("it was not done after {} replies", self.caps.turns))
            }
            (None, None) => Next::CallModel(self.request()),
        }
    }

    /// Takes the model's reply to the request that [`Self::next`] gave.
    pub fn model_response(&mut self, reply: &Reply) {
        self.replies += 1;
        if self.tools.is_empty() {
            self.ending = Some(self.answer(reply));
            return;
        }
        match self.direct.as_mut().filter(|_| reply.tool_calls.is_empty()).map(|direct| direct.take(reply)) {
            Some(saving) => return self.save(reply, saving),
            None => self.direct = None,
        }
        let number = self.transcript.turns.len();
        let parsed = match action::read(reply, self.is_constrained(), &self.tools, number) {
            ParsedReply::CallInText if self.takes_bare_calls => action::bare_call(reply, &self.tools, number)
                .map_or(ParsedReply::CallInText, |call| ParsedReply::Calls(vec![call])),
            parsed => parsed,
        };
        self.constrain_next = matches!(parsed, ParsedReply::CallInText);
        let mut turn = ModelTurn {
            text: reply.text.clone(),
            native: reply.native.clone(),
            calls: Vec::new(),
            is_answer: false,
            correction: None,
        };
        match parsed {
            ParsedReply::Answer(answer) => {
                let native = turn.native.filter(|_| answer == reply.text);
                self.transcript.turns.push(ModelTurn {
                    text: answer.clone(),
                    native,
                    is_answer: true,
                    ..turn
                });
                self.ending = Some(Ending::Done(answer));
                return;
            }
            ParsedReply::CallInText => {
                self.malformed += 1;
                return;
            }
            ParsedReply::Unusable(correction) => turn.correction = Some(correction.to_owned()),
            ParsedReply::Calls(calls) => {
                if reply.tool_calls.is_empty() {
                    turn.text.clear();
                    turn.native = None;
                }
                let cut_off = reply.truncated.then(|| calls.len() - 1);
                turn.calls = calls
                    .into_iter()
                    .enumerate()
                    .map(|(index, call)| action::validate_call(call, &self.tools, Some(index) == cut_off))
                    .collect();
            }
        }
        let is_usable = turn.calls.iter().any(|call| call.result.is_none());
        self.malformed = if is_usable { 0 } else { self.malformed + 1 };
        self.transcript.turns.push(turn);
        self.compact_if_full();
    }

    /// Makes the calls that save a direct reply.
    fn save(&mut self, reply: &Reply, Saving { calls, answer }: Saving) {
        let call = |(number, (name, arguments)): (usize, (&str, Value))| {
            let id = format!("save_{}_{number}", self.transcript.turns.len());
            let call = ToolCall { id, name: name.to_owned(), arguments: arguments.to_string() };
            action::validate_call(call, &self.tools, false)
        };
        let calls = Vec::from_iter(calls.into_iter().enumerate().map(call));
        let is_unusable = calls.is_empty() && (reply.truncated || reply.text.trim().is_empty());
        self.ending = Some(if is_unusable { self.answer(reply) } else { Ending::Done(answer) });
        let native = reply.native.clone();
        let turn = ModelTurn { text: reply.text.clone(), native, calls, is_answer: true, correction: None };
        self.transcript.turns.push(turn);
    }

    /// After the last call that saves a direct reply, asks for the next reply, or for a query again if it failed.
    fn go_on_directly(&mut self, result: &str, is_ok: bool) {
        let is_saved = self.pending().is_none();
        let (Some(direct), Some(turn), Some(Ending::Done(_))) =
            (&mut self.direct, self.transcript.turns.last_mut(), &self.ending)
        else {
            return;
        };
        let shown =
            if direct.is_query() { format!("The query's result:\n{result}\n\n") } else { String::new() };
        if !is_ok && direct.is_query() && is_saved {
            self.malformed += 1;
            turn.correction = Some(format!("{result}\n\nReply with the corrected query, in an sql block."));
            Arc::make_mut(&mut self.transcript.opening).temperature = RETRY_TEMPERATURE;
            self.ending = None;
        } else if !is_ok {
            self.ending = Some(Ending::Stopped(format!("its reply was not saved. {result}")));
        } else if is_saved && direct.advance() {
            turn.correction = Some(shown + direct.ask());
            self.ending = None;
        }
    }

    /// The same agent, told `message` after its answer. `None` if it gave none, or if there is no room for more.
    pub fn go_on(&self, message: &str) -> Option<Self> {
        let mut agent =
            Self { ending: None, replies: 0, malformed: 0, unproductive: Vec::new(), ..self.clone() };
        let last =
            agent.transcript.turns.last_mut().filter(|_| matches!(self.ending, Some(Ending::Done(_))))?;
        let mut message = message.to_owned();
        if let Some(direct) = &mut agent.direct {
            direct.rewind(&message);
            message += &format!("\n\n{}", direct.ask());
        }
        last.correction = Some(message);
        Arc::make_mut(&mut agent.transcript.opening).temperature = RETRY_TEMPERATURE;
        (!agent.is_full()).then_some(agent)
    }

    /// Takes the result of the call that [`Self::next`] asked for.
    pub fn observe(&mut self, output: &str, is_ok: bool, changed_files: bool) {
        let Some(pending) = self
            .transcript
            .turns
            .iter_mut()
            .flat_map(|turn| &mut turn.calls)
            .find(|call| call.result.is_none())
        else {
            return;
        };
        let seen = (pending.call.fingerprint(), crate::Digest::of(output));
        if changed_files {
            self.unproductive.clear();
        }
        let repeats = 1 + self.unproductive.iter().filter(|earlier| **earlier == seen).count();
        self.unproductive.push(seen);
        self.repeating = (repeats > 1).then(|| pending.call.name.clone());
        // No one result may take more than about a quarter of the context.
        let mut result = clip_middle(output, self.caps.context_tokens);
        if repeats >= MAX_REPEATS {
            let reason =
                format!("it made the same {} call {repeats} times with the same result", pending.call.name);
            self.ending = Some(Ending::Stopped(reason));
        } else if repeats > 1 {
            result += "\n[You made this call before, with the same result. Do something else, or finish.]";
        }
        pending.result = Some(result.clone());
        self.go_on_directly(&result, is_ok);
        self.compact_if_full();
    }

    /// Leaves the media out of later requests, and says whether there was any.
    pub fn drop_media(&mut self) -> bool {
        let opening = &mut self.transcript.opening;
        let has_media = opening.messages.iter().any(|message| !message.media.is_empty());
        if has_media {
            *opening = Request::clone(opening).with_media(&[]).into();
        }
        has_media
    }

    /// The model would not take the request. A shorter one is tried, unless there is nothing left to shorten.
    pub fn refused(&mut self, reason: &str) {
        if self.transcript.can_compact() {
            self.transcript.compact();
        } else if self.offered().is_empty() || self.is_constrained() {
            self.ending = Some(Ending::Stopped(reason.to_owned()));
        } else {
            self.constrain_next = true;
        }
    }

    fn answer(&self, reply: &Reply) -> Ending {
        if reply.truncated {
            let limit = self.transcript.opening.max_output_tokens;
            Ending::Stopped(format!(
                "the reply was cut off at {limit} tokens; raise max_output_tokens in the skill's skill.toml"
            ))
        } else if !reply.tool_calls.is_empty() && !self.transcript.opening.tools.is_empty() {
            Ending::CallsApplication(reply.transcript())
        } else if reply.text.trim().is_empty() {
            Ending::Stopped("the model's reply was empty".to_owned())
        } else {
            Ending::Done(reply.text.clone())
        }
    }

    fn is_constrained(&self) -> bool {
        !self.offered().is_empty() && (self.constrain_next || self.style == ToolCalls::Schema)
    }

    fn offered(&self) -> &[ToolSpec] {
        if self.is_direct() { &[] } else { &self.tools }
    }

    fn pending(&self) -> Option<&Call> {
        self.transcript.turns.last()?.calls.iter().find(|call| call.result.is_none())
    }

    fn request(&self) -> Arc<Request> {
        self.transcript.request(
            self.offered(),
            self.is_constrained(),
            self.repeating.as_deref(),
            self.caps.context_tokens,
        )
    }

    fn is_full(&self) -> bool {
        serde_json::to_string(&self.request())
            .is_ok_and(|json| estimate_tokens(&json) > self.caps.context_tokens)
    }

    fn compact_if_full(&mut self) {
        if self.ending.is_none() && self.pending().is_none() && self.is_full() {
            self.transcript.compact();
        }
    }
}
