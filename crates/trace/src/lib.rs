//! The event model and the .wscope file.
