//! The executable as a user meets it: its libraries, its installation, and how it starts programs.

mod devices;
mod doctor;
mod install;
mod launching;
mod libraries;
mod stacks;
