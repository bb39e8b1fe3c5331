//! Subscribers, correlation and the clock inside a traced process.
