//! `summary`, `sql` and `export`, on traces whose every value is known.

mod attribution;
mod blocks;
mod counters;
mod cut;
mod diff;
mod export;
mod fixture;
mod input;
mod jobs;
mod once;
mod sql;
mod summary;
