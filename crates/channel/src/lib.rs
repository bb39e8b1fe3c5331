//! Shared-memory transport from a traced process to the collector.
