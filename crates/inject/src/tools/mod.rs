//! Loads the tools that were written with `wavescope-tool`, and gives them whole records.

mod ranges;

use std::collections::BTreeMap;
use std::env;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use wavescope_probe::libraries::Library;
use wavescope_probe::{Marker, OpenCall, Subscriber, Topics, WorkId, clock, lock, thread};
use wavescope_tool::abi::{self, Entry, Record};
use wavescope_trace::{Call, Event, Function, Span, Time, Timing};

use crate::announced::Announced;
use ranges::Ranges;

static TOOLS: OnceLock<Vec<&'static Tool>> = OnceLock::new();

struct Tool {
    receive: extern "C" fn(Record<'_>),
    finish: extern "C" fn(),
    /// Whether this very process has told it anything.
    is_started: AtomicBool,
    functions: Announced,
    unfinished: Mutex<BTreeMap<u64, Event>>,
    ranges: Ranges,
}

/// Subscribes each tool that the environment lists.
pub fn start() {
    let list = env::var_os(abi::VARIABLE).unwrap_or_default();
    let mut opened = Vec::new();
    let paths = env::split_paths(&list).filter(|path| !path.as_os_str().is_empty());
    let tools = Vec::from_iter(paths.filter_map(|path| {
        load(&path, &mut opened).unwrap_or_else(|cause| {
            let line = format!(
                "wavescope: warning: the tool {} is not run: {cause}\n",
                path.display()
            );
            _ = std::io::stderr().write_all(line.as_bytes());
            None
        })
    }));
    if !tools.is_empty() && TOOLS.set(tools).is_ok() {
        // SAFETY: both handlers live as long as the process. Being registered before the hooks'
        // own exit handlers, which report the last of the GPU's work, ours runs after them.
        unsafe {
            libc::pthread_atfork(None, None, Some(in_forked_child));
            libc::atexit(at_exit);
        }
    }
}

/// `None` if the library is one of those already `opened`.
fn load(path: &Path, opened: &mut Vec<Library>) -> Result<Option<&'static Tool>, String> {
    let library = Library::open(path)
        .map_err(|cause| format!("{cause}; correct its path in {}", abi::VARIABLE))?;
    if opened.contains(&library) {
        return Ok(None);
    }
    // SAFETY: this is the signature of the export of that name.
    let entry = unsafe { library.function::<Entry>(abi::ENTRY) };
    opened.push(library);
    let interface = entry.ok_or("it does not use `wavescope_tool::export!`")?();
    let topics = match &*interface.topics().to_string_lossy() {
        "" => Topics::NONE,
        list => (list.parse()).map_err(|error| format!("{error}, or use a newer Wavescope"))?,
    };
    let tool = &*Box::leak(Box::new(Tool {
        receive: interface.receive,
        finish: interface.finish,
        is_started: AtomicBool::new(false),
        functions: Announced::new(),
        unfinished: Mutex::default(),
        ranges: Ranges::default(),
    }));
    wavescope_probe::subscribe(tool, topics).map_err(|error| error.to_string())?;
    Ok(Some(tool))
}

fn tools() -> impl Iterator<Item = &'static Tool> {
    TOOLS.get().into_iter().flatten().copied()
}

extern "C" fn in_forked_child() {
    tools().for_each(|tool| tool.is_started.store(false, Relaxed));
}

extern "C" fn at_exit() {
    let started = tools().filter(|tool| tool.is_started.load(Relaxed));
    started.for_each(|tool| (tool.finish)());
}

impl Tool {
    fn send(&self, event: &Event) {
        if !self.is_started.load(Relaxed) {
            self.is_started.store(true, Relaxed);
        }
        Record::lend(event, |record| (self.receive)(record));
    }
}

impl Subscriber for Tool {
    fn call_left(&self, call: &OpenCall, end: Time, status: Option<i32>) {
        let announce = || self.send(&Function::from(call.function).into());
        self.functions.ensure(call.function.id.0, announce);
        self.send(&Event::Call(Call {
            thread: thread::id(),
            function: call.function.id,
            correlation: call.correlation,
            span: Span::new(call.start, end),
            status,
        }));
    }

    fn marker(&self, marker: &Marker<'_>) {
        self.ranges.add(marker).inspect(|event| self.send(event));
    }

    fn queued(&self, id: WorkId, event: &Event) {
        let mut event = event.clone();
        if let Some(work) = event.work_mut() {
            work.queued = work.queued.map(settled);
        }
        lock(&self.unfinished).insert(id.0, event);
    }

    fn finished(&self, id: WorkId, span: Span, timing: Timing) {
        let Some(mut event) = lock(&self.unfinished).remove(&id.0) else {
            return;
        };
        if let Some(work) = event.work_mut() {
            let mut converter = clock::Converter::default();
            let mut convert = |time| Time(converter.nanoseconds(time));
            let [start, end] = [span.start, span.end].map(|time| time.map(&mut convert));
            work.finish(Span { start, end }, timing);
        }
        self.send(&event);
    }

    fn activity(&self, event: &Event) {
        self.send(event);
    }

    fn definition(&self, event: &Event) {
        self.send(event);
    }
}

/// A raw reading of the clock has to be converted while it is fresh.
fn settled(time: Time) -> Time {
    Time(clock::nanoseconds(time))
}
