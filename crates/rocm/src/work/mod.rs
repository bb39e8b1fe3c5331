//! GPU work on its way: where it came from, what it is part of, and when it is done.

pub mod blit;
pub mod flights;
pub mod graphs;
pub mod origin;
pub mod streams;
pub mod transfer;
