//! Real jobs on a real Slurm, run as an unprivileged user.

mod degraded;
mod doctor;
mod endings;
mod log_causes;
mod option;
mod packages;
mod places;
mod sdiagnose;
