//! A virtual AMD GPU that stands where the kernel driver stands.
