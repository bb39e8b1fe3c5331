//! Telling a file's format by its content.

use wavescope_analysis::Error;
use wavescope_trace::is_trace;

use crate::csv::{self, Table};
use crate::fault::Fault;
use crate::stage::Stage;
use crate::{Content, json, sqlite};

/// What some [`Content`] is.
pub enum Finding {
    /// One of our own traces.
    Native,
    /// Another tool's trace, or a part of one.
    Foreign(Foreign),
    /// Something that profilers write, and that is no trace that can be read by itself.
    Unusable {
        /// Why not, and what to give instead.
        error: Error,
        /// The file, if it adds to a trace beside it.
        companion: Option<Foreign>,
    },
    /// No bytes.
    Empty,
    /// Anything else.
    Unknown,
}

/// A file of another tool.
pub struct Foreign {
    pub(crate) content: Content,
    pub(crate) format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv(Tool, Table),
    /// Chrome's trace format, as Kineto and rocprof write it.
    Chrome,
    SdkJson,
    Rocpd,
    RocprofDatabase,
    Rpd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    V1,
    V2,
    V3,
    Rpd,
}

impl Tool {
    fn name(self) -> &'static str {
        match self {
            Self::V1 => "rocprof",
            Self::V2 => "rocprofv2",
            Self::V3 => "rocprofv3",
            Self::Rpd => "rocmProfileData",
        }
    }
}

impl Format {
    /// The tool that may have written this and other files for one run.
    pub fn tool(self) -> Tool {
        match self {
            Self::Csv(tool, _) => tool,
            Self::SdkJson | Self::Rocpd => Tool::V3,
            Self::Chrome | Self::RocprofDatabase => Tool::V1,
            Self::Rpd => Tool::Rpd,
        }
    }
}

impl Foreign {
    pub(crate) fn parse(&self, stage: &mut Stage) -> Result<(), Fault> {
        stage.about.producer = self.format.tool().name();
        match self.format {
            Format::Csv(tool, table) => csv::parse(&self.content, tool, table, stage),
            Format::Chrome => json::chrome::parse(&self.content, stage),
            Format::SdkJson => json::sdk::parse(&self.content, stage),
            format => sqlite::parse(&self.content, format, stage),
        }
    }
}

/// How files begin that people take for traces, and what each of them is.
const NEAR_MISSES: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "a zip archive or a spreadsheet's own file"),
    (b"\x28\xb5\x2f\xfd", "packed with zstd"),
    (b"\xfd7zXZ", "packed with xz"),
    (b"BZh9", "packed with bzip2"),
    (b"\x1f\x8b", "gzipped twice"),
];

impl Content {
    /// Finds out what it is.
    pub fn recognise(&self) -> Result<Finding, Error> {
        self.finding().map_err(|fault| fault.of(self.path()))
    }

    pub(crate) fn finding(&self) -> Result<Finding, Fault> {
        let foreign = |format| Foreign {
            content: self.clone(),
            format,
        };
        let unusable = |cause: &str, remedy, companion| Finding::Unusable {
            error: Fault::new(cause, remedy).of(self.path()),
            companion,
        };
        let head = self.head()?;
        if head.is_empty() {
            return Ok(Finding::Empty);
        } else if is_trace(&head) {
            return Ok(Finding::Native);
        } else if let Some((_, what)) = NEAR_MISSES.iter().find(|miss| head.starts_with(miss.0)) {
            let remedy = "unpack it, or save it as CSV; of packed files, only gzip is read";
            return Ok(unusable(&format!("it is {what}"), remedy, None));
        }
        let format = if sqlite::begins(&head) {
            sqlite::recognise(self, &head)?
        } else {
            let text = self.text_head()?;
            json::recognise(&text).or_else(|| csv::recognise(&text))
        };
        Ok(match format {
            None => Finding::Unknown,
            Some(Format::Csv(_, Table::Statistics)) => unusable(
                "it holds only statistics, and not the events that they were made from",
                "give the trace that was written with it, such as results.csv or \
                 *_kernel_trace.csv, or their folder",
                None,
            ),
            Some(format @ Format::Csv(_, Table::Agents)) => unusable(
                "it only describes the machine's CPUs and GPUs",
                "give its folder, which should hold *_kernel_trace.csv or the like",
                Some(foreign(format)),
            ),
            Some(format) => Finding::Foreign(foreign(format)),
        })
    }
}
