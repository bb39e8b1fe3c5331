//! An interpreter for AMD GPU machine code.
