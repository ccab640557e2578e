//! Scenarios for packages.
