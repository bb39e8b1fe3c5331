//! A tool that prints a line for each record. It panics at a mark named by `PANIC_AT`.

use wavescope_tool::{
    Call, Collective, Event, Function, Kernel, Mark, Memory, Range, Symbol, Tool, Topics, Transfer,
};

#[derive(Default)]
struct Log;

impl Tool for Log {
    const TOPICS: Topics = Topics::DEFAULT.with(Topics::RCCL);

    fn kernel(&self, kernel: &Kernel, symbol: Option<&Symbol>) {
        let (name, work) = (&symbol.expect("a symbol").name, &kernel.work);
        assert!(work.queued <= work.span.start && work.span.start < work.span.end);
        let call = work.correlation.expect("a call").0;
        println!("kernel {name} {:?} from {call}", kernel.blocks);
    }

    fn transfer(&self, transfer: &Transfer) {
        let bytes = transfer.bytes.expect("a size");
        println!("transfer {} {bytes}", transfer.direction.as_str());
    }

    fn memory(&self, memory: &Memory) {
        if !memory.internal {
            let verb = if memory.is_free { "free" } else { "allocate" };
            println!(
                "memory {verb} {} {}",
                memory.place.space.as_str(),
                memory.bytes
            );
        }
    }

    fn call(&self, call: &Call, function: &Function) {
        println!("call {} is {}", function.name, call.correlation.0);
    }

    fn collective(&self, collective: &Collective) {
        println!("collective {} {:?}", collective.operation, collective.bytes);
    }

    fn range(&self, range: &Range) {
        assert!(range.span.duration().is_some());
        println!("range {} {:?}", range.name, range.depth);
    }

    fn mark(&self, mark: &Mark) {
        assert!(!std::env::var("PANIC_AT").is_ok_and(|name| mark.name == &*name));
        println!("mark {}", mark.name);
    }

    fn definition(&self, event: &Event) {
        if let Event::Device(device) = event {
            println!("device {}", device.architecture);
        }
    }

    fn finish(&self) {
        println!("finish");
    }
}

wavescope_tool::export!(Log);
