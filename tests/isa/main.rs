//! The virtual GPU's interpreter, against LLVM and against the host.

mod decoding;
mod disassembly;
mod execution;
mod stopping;
