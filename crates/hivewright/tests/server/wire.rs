//! A request that is written and read by hand, for tests of when its bytes come and go.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::harness::{Server, TOKEN};

pub(crate) struct Wire {
    socket: TcpStream,
    read: Vec<u8>,
}

impl Wire {
    /// The head of a POST. `framing` is the header that says where its body ends.
    pub(crate) fn begin(url: &str, path: &str, framing: &str) -> Self {
        let socket = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let mut wire = Self { socket, read: Vec::new() };
        let headers = format!("host: localhost\r\nconnection: close\r\nx-api-key: {TOKEN}\r\n{framing}");
        wire.write(format!("POST {path} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes());
        wire
    }

    /// Like Python's clients, it sends all of the body before it reads anything.
    pub(crate) fn send(url: &str, path: &str, body: &[u8], is_chunked: bool) -> Self {
        if !is_chunked {
            let mut wire = Self::begin(url, path, &format!("content-length: {}", body.len()));
            wire.write(body);
            return wire;
        }
        let mut wire = Self::begin(url, path, "transfer-encoding: chunked");
        for piece in [format!("{:x}\r\n", body.len()).as_bytes(), body, b"\r\n0\r\n\r\n"] {
            wire.write(piece);
        }
        wire
    }

    pub(crate) fn post(server: &Server<'_>, path: &str, body: &[u8]) -> Self {
        Self::send(&server.url, path, body, false)
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        self.socket.write_all(bytes).unwrap();
    }

    #[track_caller]
    pub(crate) fn read_until(&mut self, text: &str) {
        while !String::from_utf8_lossy(&self.read).contains(text) {
            let mut piece = [0; 4096];
            let length = self.socket.read(&mut piece).unwrap();
            assert!(length > 0, "{}", String::from_utf8_lossy(&self.read));
            self.read.extend_from_slice(&piece[..length]);
        }
    }

    /// The status, and the whole response as it came.
    pub(crate) fn finish(mut self) -> (u16, String) {
        self.socket.read_to_end(&mut self.read).unwrap();
        let response = String::from_utf8(self.read).unwrap();
        (response.split(' ').nth(1).unwrap().parse().unwrap(), response)
    }
}
