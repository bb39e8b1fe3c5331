//! The wavescope command line.
