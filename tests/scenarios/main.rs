//! Real jobs on a real Slurm, run as an unprivileged user.

mod degraded;
mod endings;
mod option;
mod places;
