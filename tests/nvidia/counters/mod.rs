//! Counters and sampling.

mod names;
mod on_gpu;
mod on_stand_in;
