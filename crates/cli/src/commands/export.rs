//! `wavescope export`

use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::Result;
use wavescope_analysis::sql::Part;
use wavescope_analysis::terminal::escape_path;
use wavescope_analysis::{Error, Source};
use wavescope_formats::{amd, perfetto};

use crate::answer;
use crate::destination::{self, Destination, Folder, IF_IT_EXISTS};
use crate::error::{mistake, with_status};
use crate::traces::{self, Traces};

/// Write a trace in another tool's format
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    traces: Traces,

    /// The format to write
    #[arg(long, value_enum, default_value_t = Format::Perfetto)]
    format: Format,

    /// Where to write: a file, or for some formats a folder or the start of several names
    ///
    /// For csv, rocprof and rocprofv2, which have several files, their names begin with this. For
    /// parquet it is a folder. In all formats but perfetto and parquet, each process gets files of
    /// its own, and `%pid%` stands for its id.
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// Overwrite what exists
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    rows: Rows,

    #[command(flatten)]
    parts: Parts,
}

#[derive(clap::Args)]
#[command(next_help_heading = "For parquet")]
struct Parts {
    /// Convert one part of a run, with ids that no other part has, and times on the wall clock
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(Part::LAST)))]
    part: Option<u32>,

    /// Add this to the part's times, instead of putting them on the wall clock
    #[arg(
        long,
        value_name = "NS",
        requires = "part",
        allow_negative_numbers = true
    )]
    shift_ns: Option<i64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "For all formats but perfetto and parquet")]
struct Rows {
    /// The form of kernels' names [default: full]
    #[arg(long, value_enum, value_name = "FORM")]
    names: Option<Names>,

    /// Call each kernel by the innermost range around its launch
    #[arg(long)]
    kernel_rename: bool,

    /// Leave out the statistics by name
    #[arg(long)]
    no_stats: bool,

    /// Write text to CSV as it is, even if a spreadsheet would run it as a formula
    #[arg(long)]
    verbatim: bool,
}

impl Rows {
    /// Fails if any of these options was given for a format that has no use for them.
    fn refuse(&self, format: &str, remedy: &str) -> Result<()> {
        if self.names.is_some() || self.kernel_rename || self.no_stats || self.verbatim {
            let cause =
                format!("the {format} format takes no choice of names, statistics or quoting");
            return Err(mistake(cause, remedy));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Names {
    Full,
    Short,
    Mangled,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A timeline to open at ui.perfetto.dev
    Perfetto,
    /// Chrome's trace JSON, as PyTorch's Kineto writes it
    #[value(alias = "kineto")]
    Chrome,
    /// rocprofv3's CSV files
    Csv,
    /// rocprofv3's JSON file
    Json,
    /// rocprofv3's SQLite database
    Rocpd,
    /// A Perfetto timeline with rocprofv3's categories and arguments
    Pftrace,
    /// An OTF2 archive; needs the system's OTF2 library
    Otf2,
    /// rocprof's result files
    Rocprof,
    /// rocprofv2's result files
    Rocprofv2,
    /// The tables of `sql` by rank, for pandas, DuckDB and Spark
    Parquet,
}

pub fn run(args: Args) -> Result<()> {
    if args.parts.part.is_some() && !matches!(args.format, Format::Parquet) {
        let cause = "only the parquet format is written in parts";
        return Err(mistake(cause, "leave --part out, or add --format parquet"));
    }
    let sources = args.traces.open()?;
    let format = match args.format {
        Format::Perfetto => return write_timeline(&args, sources),
        Format::Parquet => return write_tables(&args, sources),
        Format::Chrome => amd::Format::Chrome,
        Format::Csv => amd::Format::Csv,
        Format::Json => amd::Format::Json,
        Format::Rocpd => amd::Format::Rocpd,
        Format::Pftrace => amd::Format::Pftrace,
        Format::Otf2 => amd::Format::Otf2,
        Format::Rocprof => amd::Format::V1,
        Format::Rocprofv2 => amd::Format::V2,
    };
    write_rows(&args, sources, format)
}

fn write_rows(args: &Args, mut sources: Vec<Box<dyn Source>>, format: amd::Format) -> Result<()> {
    let is_csv = matches!(format, amd::Format::Csv | amd::Format::V1 | amd::Format::V2);
    let has_stats = matches!(
        format,
        amd::Format::Csv | amd::Format::V1 | amd::Format::Json
    );
    let options = amd::Options {
        stats: has_stats && !args.rows.no_stats,
        kernel_names: match args.rows.names {
            None | Some(Names::Full) => amd::KernelNames::Demangled,
            Some(Names::Short) => amd::KernelNames::Truncated,
            Some(Names::Mangled) => amd::KernelNames::Mangled,
        },
        kernel_rename: args.rows.kernel_rename,
        timestamps: true,
        verbatim: args.rows.verbatim,
        keep_existing: !args.force,
        whole_name: !is_csv,
        ..amd::Options::default()
    };
    let mut prefix = args.output.clone();
    if is_csv && (prefix.is_dir() || prefix.as_os_str().as_encoded_bytes().ends_with(b"/")) {
        prefix.push(sources[0].path().file_stem().unwrap_or_default());
    } else if is_csv
        && prefix
            .extension()
            .is_some_and(|extension| extension == "csv")
    {
        prefix.set_extension("");
    }
    let written =
        amd::write(&mut sources, format, &prefix, &options).map_err(|error| match error {
            Error::Output(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                with_status(cause.into(), IF_IT_EXISTS, 1)
            }
            _ => failed(args, error),
        })?;
    answer::declare(&written.caveats);
    // Names that the user did not give are worth telling.
    if written.files != [prefix] && format != amd::Format::Otf2 {
        answer::print(|output| {
            let mut files = written.files.iter().map(|file| escape_path(file));
            files
                .try_for_each(|file| writeln!(output, "{file}"))
                .map_err(Error::Output)
        })?;
    }
    Ok(())
}

fn write_timeline(args: &Args, mut sources: Vec<Box<dyn Source>>) -> Result<()> {
    args.rows
        .refuse("perfetto", "leave that option out, or add --format pftrace")?;
    let inputs = sources.iter().map(|source| source.path());
    let destination = Destination::prepare(&args.output, args.force, inputs)?;
    let mut output = BufWriter::with_capacity(1 << 16, destination.file());
    let written = perfetto::write(&mut sources, &mut output);
    let flushed =
        written.and_then(|caveats| output.flush().map(|()| caveats).map_err(Error::Output));
    drop(output);
    let caveats = flushed.map_err(|error| failed(args, error))?;
    destination.commit()?;
    answer::declare(&caveats);
    Ok(())
}

fn write_tables(args: &Args, mut sources: Vec<Box<dyn Source>>) -> Result<()> {
    args.rows.refuse(
        "parquet",
        "leave that option out; the tables have every form of a name",
    )?;
    let Parts { part, shift_ns } = args.parts;
    let part = part.map(|number| Part { number, shift_ns });
    let folder = Folder::prepare(&args.output, args.force, wavescope_parquet::is_export)?;
    let written = wavescope_parquet::write(&mut sources, part, &folder.draft());
    let caveats = written.map_err(|error| failed(args, error))?;
    folder.commit()?;
    answer::declare(&caveats);
    Ok(())
}

fn failed(args: &Args, error: Error) -> anyhow::Error {
    match error {
        Error::Output(cause) => destination::unwritable(&args.output, cause),
        _ => traces::with_remedy(error),
    }
}
