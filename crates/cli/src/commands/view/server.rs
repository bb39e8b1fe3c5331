//! A web server with two things to serve: a trace, and the page that hands it to Perfetto.
//!
//! Other users of the machine can reach a loopback port, so both are behind a random token. Any web
//! page can too, by pointing its own name at 127.0.0.1, so the `Host` header must be a loopback one.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use super::request::Request;

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Server {
    trace: File,
    /// `/TOKEN/`.
    path: String,
    page: String,
    policy: String,
}

fn random_word() -> Result<String> {
    let mut bytes = [0; 16];
    let read = File::open("/dev/urandom").and_then(|mut file| file.read_exact(&mut bytes));
    read.context("cannot read /dev/urandom")?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

impl Server {
    /// `ui` is a web address with no character that is special in a page.
    pub fn new(trace: File, title: &str, ui: &str) -> Result<Self> {
        let nonce = random_word()?;
        let is_plain = |c: char| c.is_alphanumeric() || "-_. ".contains(c);
        let origin = ui.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
        Ok(Self {
            trace,
            path: format!("/{}/", random_word()?),
            page: format!(
                include_str!("page.html"),
                nonce = nonce,
                title = title.replace(|c| !is_plain(c), "_"),
                ui = ui,
                style = include_str!("page.css"),
                script = include_str!("page.js"),
            ),
            policy: format!(
                "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; \
                 connect-src 'self'; frame-src {origin}; img-src data:; frame-ancestors 'none'"
            ),
        })
    }

    /// Where the page is.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Answers until the process ends.
    pub fn serve(&self, listener: &TcpListener) -> ! {
        thread::scope(|scope| {
            loop {
                // Browsers open connections that they do not use, so each needs a thread.
                let answering = listener.accept().and_then(|(stream, _)| {
                    thread::Builder::new().spawn_scoped(scope, move || self.answer(&stream))
                });
                if answering.is_err() {
                    thread::sleep(Duration::from_millis(100));
                }
            }
        })
    }

    fn answer(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let (status, kind, text) = match Request::read(stream, &self.path)? {
            Request::Trace => return self.send_trace(stream),
            Request::Page => ("200 OK", "text/html; charset=utf-8", &*self.page),
            Request::Refused(status, text) => (status, "text/plain", text),
        };
        stream.write_all((self.head(status, kind, text.len() as u64) + text).as_bytes())
    }

    fn head(&self, status: &str, kind: &str, length: u64) -> String {
        format!(
            "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\
             Content-Security-Policy: {}\r\nCross-Origin-Resource-Policy: same-origin\r\n\
             Referrer-Policy: no-referrer\r\nX-Content-Type-Options: nosniff\r\n\
             Cache-Control: no-store\r\nConnection: close\r\n\r\n",
            self.policy
        )
    }

    fn send_trace(&self, mut stream: &TcpStream) -> io::Result<()> {
        let length = self.trace.metadata()?.len();
        stream.write_all(
            self.head("200 OK", "application/octet-stream", length)
                .as_bytes(),
        )?;
        let (mut block, mut sent) = (vec![0; 1 << 18], 0);
        loop {
            match self.trace.read_at(&mut block, sent)? {
                0 => return Ok(()),
                read => {
                    stream.write_all(&block[..read])?;
                    sent += read as u64;
                }
            }
        }
    }
}
