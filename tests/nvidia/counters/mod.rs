//! Counters and sampling.

mod on_gpu;

mod once {
    mod collection;
    mod names;
}
