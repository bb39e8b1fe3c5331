//! The executable as a user meets it: its libraries, its installation, and how it starts programs.

mod demo;
mod devices;
mod doctor;
mod help;
mod install;
mod launching;
mod libraries;
mod opt_in;
mod self_test;
mod stacks;
mod streams;
