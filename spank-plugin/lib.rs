//! The SPANK plugin. It records how each step ran and ended, and never judges.

mod cgroup;
mod client;
mod deep;
mod hooks;
mod identity;
mod recorder;
mod recovery;
mod spank;
mod step;
mod tap;
mod task;
mod trace;
mod warning;
mod worker;
