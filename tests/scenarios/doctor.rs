//! Scenarios for doctor.
