//! What a request to the [server](super::server) asks for, if it is allowed to.

use std::io::{self, BufRead, BufReader, Read};

const MOST_BYTES: u64 = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    Page,
    Trace,
    /// With the status and the text of the answer.
    Refused(&'static str, &'static str),
}

impl Request {
    /// Reads a request's head. `path` is the secret with which its target must begin.
    pub fn read(input: impl Read, path: &str) -> io::Result<Self> {
        let mut lines = BufReader::new(input.take(MOST_BYTES)).lines();
        let request = lines.next().transpose()?.unwrap_or_default();
        let mut hosts = Vec::new();
        for line in lines {
            match line?.split_once(':') {
                Some((name, value)) if name.eq_ignore_ascii_case("host") => {
                    hosts.push(is_loopback(value.trim()));
                }
                Some(_) => {}
                None => break,
            }
        }
        let mut words = request.split(' ');
        let (method, target) = (words.next(), words.next().unwrap_or_default());
        Ok(match after_secret(target, path) {
            _ if hosts != [true] => Self::Refused("403 Forbidden", "Use 127.0.0.1 or localhost.\n"),
            _ if method != Some("GET") => Self::Refused("405 Method Not Allowed", "Use GET.\n"),
            Some("trace") => Self::Trace,
            Some("") => Self::Page,
            _ => Self::Refused(
                "404 Not Found",
                "Use the whole address that `wavescope view` printed.\n",
            ),
        })
    }
}

/// Any port will do, since ssh may forward from another.
fn is_loopback(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    };
    ["127.0.0.1", "localhost", "[::1]"].contains(&&*name.to_ascii_lowercase())
}

/// What follows `prefix`, found in a time that does not tell how much of it matched.
fn after_secret<'a>(target: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = target.split_at_checked(prefix.len())?;
    let pairs = head.bytes().zip(prefix.bytes());
    (pairs.fold(0, |differences, (a, b)| differences | (a ^ b)) == 0).then_some(rest)
}
