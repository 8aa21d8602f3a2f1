//! What is kept of a command's output, in memory that does not grow with it.

use std::{fmt, io};

use tokio::io::{AsyncRead, AsyncReadExt};

/// Kept from each end.
const KEPT_BYTES: usize = 8_000;
const MAX_WRITTEN_BYTES: usize = 64 << 20;

/// How a command ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finished {
    /// As a shell gives it, so 128 + n after signal n. `None` if it was stopped for its time or output.
    pub code: Option<i32>,
    pub timed_out: bool,
    /// The head and tail of stdout and stderr, in the order in which they were written.
    pub output: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0) && !self.timed_out
    }

    /// The code in the first line of what it displays as, which is all that a record keeps.
    pub fn code_in(line: &str) -> Option<i32> {
        line.strip_prefix("exit status ")?.parse().ok()
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            _ if self.timed_out => f.write_str("stopped at the time limit")?,
            Some(code) => write!(f, "exit status {code}")?,
            None => f.write_str("stopped")?,
        }
        if self.output.is_empty() { Ok(()) } else { write!(f, "\n{}", self.output) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Exited,
    TimedOut,
    Flooded,
}

#[derive(Default)]
pub(super) struct Capture {
    head: Vec<u8>,
    tail: Vec<u8>,
    written: usize,
}

impl Capture {
    pub(super) async fn drain(&mut self, mut output: impl AsyncRead + Unpin) -> io::Result<Ending> {
        let mut buffer = vec![0; 64 << 10];
        while self.written <= MAX_WRITTEN_BYTES {
            match output.read(&mut buffer).await? {
                0 => return Ok(Ending::Exited),
                count => self.push(&buffer[..count]),
            }
        }
        Ok(Ending::Flooded)
    }

    fn push(&mut self, bytes: &[u8]) {
        self.written += bytes.len();
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_BYTES));
    }

    /// The end of what was written.
    pub(super) fn last_part(self) -> String {
        let is_whole = self.written == self.head.len() + self.tail.len();
        text_of(&if is_whole { [self.head, self.tail].concat() } else { self.tail })
    }

    pub(super) fn finish(self, ending: Ending, code: Option<i32>) -> Finished {
        let mut output = match self.written - self.head.len() - self.tail.len() {
            0 => text_of(&[self.head, self.tail].concat()),
            left_out => format!(
                "{}\n[{left_out} bytes left out; send the output to a file and read or search that]\n{}",
                text_of(&self.head),
                text_of(&self.tail)
            ),
        };
        if ending == Ending::Flooded {
            output += &format!("\n[stopped after {} MiB of output]", MAX_WRITTEN_BYTES >> 20);
        }
        Finished {
            code: code.filter(|_| ending == Ending::Exited),
            timed_out: ending == Ending::TimedOut,
            output,
        }
    }
}

/// Marks what is not text with one byte, since U+FFFD would treble the size of binary output.
fn text_of(bytes: &[u8]) -> String {
    let parts =
        bytes.utf8_chunks().flat_map(|run| [run.valid(), if run.invalid().is_empty() { "" } else { "?" }]);
    parts.collect::<String>().replace('\0', "?")
}
