//! Scenarios for sdiagnose.
