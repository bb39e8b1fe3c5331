//! The preloaded library that leads a program's driver calls to the virtual GPU.
