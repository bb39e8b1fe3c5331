//! All that is asked of a trace, on any events at all.

use std::io::{self, Read};
use std::num::NonZeroUsize;

use wavescope_analysis::advice::Advice;
use wavescope_analysis::cut::Cut;
use wavescope_analysis::summary::Summary;
use wavescope_analysis::{Error, Source, diff, json, sql};
use wavescope_formats::{amd, perfetto};
use wavescope_report::Report;
use wavescope_trace::fields::{self, Sink, from_option, to_option};
use wavescope_trace::{Batch, Event, ProcessKey, Reader, Text, Time, Writer, varint};

use crate::{choosing, file, with_file};

const EXPORTS: [amd::Format; 7] = {
    use amd::Format::{Chrome, Csv, Json, Pftrace, Rocpd, V1, V2};
    [Csv, Json, Chrome, Pftrace, V1, V2, Rocpd]
};
const QUESTIONS: u8 = 8 + EXPORTS.len() as u8;

/// Of an exported file. One count of samples can rightly come to gigabytes of rows.
const MOST_READ: u64 = 16 << 20;

pub fn run(bytes: &[u8]) {
    let [question, rest @ ..] = bytes else { return };
    let mut batches = [0, 1, 2].map(|key| Batch::new(ProcessKey(key)));
    let mut source = Plain(rest);
    while let Some(&[process, kind]) = source.0.split_off(..2) {
        if let Some(event) = Event::read(kind, &mut source) {
            batches[usize::from(process % 3)].push(&event);
        }
    }
    let mut writer = Writer::new(Vec::new()).unwrap();
    (batches.iter_mut()).for_each(|batch| writer.append(&batch.seal().unwrap()).unwrap());
    ask(*question, &writer.into_inner());
}

/// An error is as good as an answer.
pub fn ask(question: u8, file: &[u8]) {
    let _ = with_file(file, |path| {
        answer(question, wavescope_formats::open(&[path])?)
    });
}

fn answer(question: u8, mut sources: Vec<Box<dyn Source>>) -> Result<(), Error> {
    let (sources, output) = (&mut sources, &mut io::sink());
    let mut cut = |cut: Cut| summarise(&mut cut.apply(std::mem::take(sources))?);
    match question % QUESTIONS {
        0 => summarise(sources)?,
        1 => {
            let advice = Advice::read(sources)?;
            json::write_document(output, &(advice.text(5), &advice)).unwrap();
        }
        2 => cut(Cut {
            from_ns: Some(100),
            to_ns: Some(1 << 32),
            devices: vec!["0".into()],
            ..Cut::default()
        })?,
        3 => cut(Cut {
            ranges: vec!["*".into()],
            ..Cut::default()
        })?,
        4 => drop(sql::Database::load(sources, None)?),
        5 => drop(perfetto::write(sources, output)?),
        6 => drop(Report::read(sources)?),
        7 => {
            let run = diff::Run::read(sources)?;
            diff::Diff::new([&run, &run], 0.01, Some(0.05)).text(5);
        }
        other => drop(export(sources, EXPORTS[usize::from(other) - 8])?),
    }
    Ok(())
}

pub fn summarise(sources: &mut [Box<dyn Source>]) -> Result<(), Error> {
    let summary = Summary::read_with_jobs(sources, NonZeroUsize::MIN)?;
    json::write_document(&mut io::sink(), &(summary.text(5), &summary)).map_err(Error::Output)
}

/// What each of the files begins with.
pub fn export(sources: &mut [Box<dyn Source>], format: amd::Format) -> Result<Vec<Vec<u8>>, Error> {
    let options = amd::Options {
        stats: true,
        timestamps: true,
        ..amd::Options::default()
    };
    let folder = tempfile::tempdir().unwrap();
    let written = amd::write(sources, format, &folder.path().join("%pid%"), &options)?;
    let start = |path| {
        let mut bytes = Vec::new();
        let file = std::fs::File::open(path)?;
        file.take(MOST_READ).read_to_end(&mut bytes).map(|_| bytes)
    };
    Ok(written.files.iter().flat_map(start).collect())
}

/// Fields one after another, so that one change to the input is one change to one event.
struct Plain<B>(B);

impl fields::Source for Plain<&[u8]> {
    fn number(&mut self) -> u64 {
        // The ends of the range are where arithmetic fails, so a byte leads to each.
        match varint::take(&mut self.0).unwrap_or(0) {
            near @ 0x7c..0x80 => u64::MAX - (0x7f - near),
            near @ 0x78..0x7c => (1 << 63) + near - 0x7a,
            other => other,
        }
    }

    fn time(&mut self) -> Option<Time> {
        to_option(self.number()).map(Time)
    }

    fn text(&mut self) -> Text {
        varint::take_bytes(&mut self.0).unwrap_or_default().into()
    }
}

impl Sink for Plain<Vec<u8>> {
    fn number(&mut self, value: u64) {
        varint::put(&mut self.0, value);
    }

    fn time(&mut self, time: Option<Time>) {
        self.number(from_option(time.map(|time| time.0)));
    }

    fn text(&mut self, text: &Text) {
        varint::put_bytes(&mut self.0, text.as_bytes());
    }
}

pub fn events(file: &[u8]) -> Vec<(ProcessKey, Event)> {
    let (mut events, reader) = (Vec::new(), Reader::new(file).unwrap());
    (reader.for_each(|process, event| events.push((process, event)))).unwrap();
    events
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for file in file::recorded() {
        let mut sink = Plain(Vec::new());
        for (process, event) in events(&file) {
            sink.0.extend([process.0 as u8, event.kind()]);
            event.write(&mut sink);
        }
        // The first fixture is older than some kinds of record.
        for kind in [15, 17, 18, 19, 71, 72] {
            sink.0.extend([1, kind]);
            Event::read(kind, &mut Plain(&[1; 64][..]))
                .unwrap()
                .write(&mut sink);
        }
        seeds.extend((0..QUESTIONS).map(|question| choosing(question, &sink.0)));
    }
    seeds
}
