//! `summary`, `sql` and `export`, on traces whose every value is known.

mod fixture;
mod input;
mod sql;
mod summary;
