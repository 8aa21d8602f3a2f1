//! Just enough HTTP/1.1 for both ends. The model server and the load share the CPUs with what is measured, so they
//! spend one write and, as a rule, one read on a message.

use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow, ensure};
use httparse::{EMPTY_HEADER, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// A POST of JSON, or with no body a GET.
pub(crate) fn request(path: &str, token: &str, body: Option<&serde_json::Value>) -> Vec<u8> {
    let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
    format!(
        "{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .into_bytes()
}

pub(crate) struct Connection {
    stream: TcpStream,
    unread: Vec<u8>,
}

impl Connection {
    pub(crate) fn new(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream, unread: Vec::new() })
    }

    pub(crate) async fn open(address: SocketAddr) -> Result<Self> {
        Self::new(TcpStream::connect(address).await?)
    }

    /// The body of the reply, which must be a success.
    pub(crate) async fn ask(&mut self, request: &[u8]) -> Result<String> {
        self.send(request).await?;
        let (first_line, body) = self.receive().await?;
        ensure!(first_line.starts_with("HTTP/1.1 2"), "{first_line}: {body}");
        Ok(body)
    }

    pub(crate) async fn send(&mut self, message: &[u8]) -> Result<()> {
        Ok(self.stream.write_all(message).await?)
    }

    /// The first line and the body of the next request or reply.
    pub(crate) async fn receive(&mut self) -> Result<(String, String)> {
        let (first_line, start, length) = loop {
            match head(&self.unread)? {
                Some(head) => break head,
                None => self.read().await?,
            }
        };
        let mut body = Vec::new();
        let end = match length {
            Length::Bytes(length) => {
                self.read_to(start + length).await?;
                body.extend(&self.unread[start..start + length]);
                start + length
            }
            Length::Chunked => self.chunks(start, &mut body).await?,
        };
        self.unread.drain(..end);
        Ok((first_line, String::from_utf8(body)?))
    }

    /// Returns where they end.
    async fn chunks(&mut self, mut at: usize, body: &mut Vec<u8>) -> Result<usize> {
        loop {
            let size = httparse::parse_chunk_size(&self.unread[at..]).map_err(|error| anyhow!("{error}"))?;
            let Status::Complete((prefix, size)) = size else {
                self.read().await?;
                continue;
            };
            let chunk = at + prefix..at + prefix + size as usize;
            at = chunk.end + "\r\n".len();
            self.read_to(at).await?;
            body.extend(&self.unread[chunk]);
            if size == 0 {
                return Ok(at);
            }
        }
    }

    async fn read_to(&mut self, length: usize) -> Result<()> {
        while self.unread.len() < length {
            self.read().await?;
        }
        Ok(())
    }

    async fn read(&mut self) -> Result<()> {
        self.unread.reserve(8192);
        ensure!(self.stream.read_buf(&mut self.unread).await? > 0, "the connection was closed");
        Ok(())
    }
}

enum Length {
    Bytes(usize),
    Chunked,
}

/// The first line, where the body starts, and its length; or nothing while the head is incomplete.
fn head(bytes: &[u8]) -> Result<Option<(String, usize, Length)>> {
    let Some(line_end) = bytes.iter().position(|&byte| byte == b'\n') else { return Ok(None) };
    let mut headers = [EMPTY_HEADER; 64];
    let Status::Complete((size, headers)) = httparse::parse_headers(&bytes[line_end + 1..], &mut headers)?
    else {
        return Ok(None);
    };
    let find = |name: &str| headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
    let length = match find("content-length") {
        Some(header) => Length::Bytes(str::from_utf8(header.value)?.parse().context("a bad Content-Length")?),
        None if find("transfer-encoding").is_some() => Length::Chunked,
        None => Length::Bytes(0),
    };
    Ok(Some((str::from_utf8(&bytes[..line_end])?.trim().to_owned(), line_end + 1 + size, length)))
}
