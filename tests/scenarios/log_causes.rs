//! Scenarios for log_causes.
