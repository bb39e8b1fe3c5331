//! The shared object that is loaded into a traced process.
