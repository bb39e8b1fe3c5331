//! A tool that prints a line for each event about code and kernels. It needs no collector.

use wavescope_probe::trace::{Event, Span, Timing};
use wavescope_probe::{Subscriber, Topics, WorkId};

wavescope_rocm::export_entry_points!(start);

fn start() {
    wavescope_probe::subscribe(&Log, Topics::KERNEL).expect("room for a subscriber");
}

struct Log;

impl Subscriber for Log {
    fn definition(&self, event: &Event) {
        match event {
            Event::CodeObject(object) => println!("load {} {}", object.id.0, object.uri),
            Event::Symbol(symbol) => {
                let object = symbol.code_object.expect("a code object");
                println!("symbol {} {} {}", symbol.id.0, object.0, symbol.name);
            }
            Event::CodeObjectUnload(object) => println!("unload {}", object.id.0),
            Event::SymbolUnload(symbol) => println!("forget {}", symbol.id.0),
            _ => {}
        }
    }

    fn queued(&self, id: WorkId, event: &Event) {
        if let Event::Kernel(kernel) = event {
            assert!(std::env::var_os("PANIC_AT_LAUNCH").is_none(), "as asked");
            println!("launch {} {}", id.0, kernel.symbol.expect("a symbol").0);
        }
    }

    fn finished(&self, id: WorkId, _: Span, _: Timing) {
        println!("finish {}", id.0);
    }
}
