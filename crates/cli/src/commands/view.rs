//! `wavescope view`

mod browser;
mod request;
mod server;

use std::io::{BufWriter, Write};
use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Context, Result};
use wavescope_analysis::Error;
use wavescope_analysis::terminal::size;
use wavescope_formats::perfetto;

use crate::answer;
use crate::error::{Remedy, say, warn};
use crate::traces::{self, Traces};
use server::Server;

/// A browser gives one page about 2 GB, and Perfetto needs a few times a file's size.
const LARGE_BYTES: u64 = 500 << 20;

/// Open a trace in Perfetto, in the browser
///
/// The browser fetches Perfetto's code from the web, and the trace from a server that only this
/// machine can reach. The trace is not uploaded.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    traces: Traces,

    /// Print the address, and start no browser
    #[arg(long)]
    no_open: bool,

    /// The port to listen on, at 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,

    /// Where Perfetto's UI is, if you host a copy
    #[arg(long, value_name = "URL", default_value = "https://ui.perfetto.dev", value_parser = web_address)]
    ui: String,
}

/// The address goes into a page and a header, so it may hold nothing that means something there.
fn web_address(text: &str) -> Result<String, &'static str> {
    let rest = (text.strip_prefix("https://")).or_else(|| text.strip_prefix("http://"));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~:/[]%".contains(c);
    match rest {
        Some(rest) if !rest.is_empty() && !rest.starts_with('/') && rest.chars().all(is_plain) => {
            Ok(text.into())
        }
        _ => Err("give an address with no query, such as https://perfetto.example.org/ui/"),
    }
}

pub fn run(args: Args) -> Result<()> {
    let mut sources = args.traces.open()?;
    let wanted = args.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted))
        .with_context(|| format!("cannot listen on port {wanted}"))
        .remedy("choose another with --port, or leave that out to take any free one")?;
    let port = listener.local_addr()?.port();

    let temporary = |cause| traces::with_remedy(Error::temporary(cause));
    let trace = tempfile::tempfile().map_err(temporary)?;
    let mut output = BufWriter::with_capacity(1 << 16, &trace);
    let caveats = perfetto::write(&mut sources, &mut output).map_err(|error| match error {
        Error::Output(cause) => temporary(cause),
        _ => traces::with_remedy(error),
    })?;
    output.flush().map_err(temporary)?;
    drop(output);
    answer::declare(&caveats);
    let bytes = trace.metadata()?.len();
    if bytes > LARGE_BYTES {
        warn(format!(
            "the timeline takes {}, which may be more than a browser can hold; \
             open a part of it with --from and --to",
            size(bytes)
        ));
    }

    let title = sources[0].path().file_stem().unwrap_or_default();
    let server = Server::new(trace, &title.to_string_lossy(), &args.ui)?;
    let address = format!("http://127.0.0.1:{port}{}", server.path());
    answer::print(|output| writeln!(output, "{address}").map_err(Error::Output))?;
    browser::offer(&address, port, !args.no_open);
    say("serving until you press Ctrl-C");
    server.serve(&listener)
}
