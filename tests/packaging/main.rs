//! The executable as a user meets it: its libraries, its installation, and how it starts programs.

mod launching;
mod libraries;
mod stacks;
