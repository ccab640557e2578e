//! Lets the epilog know that the plugin is loaded, so that a job with no record never started.

use crate::Process;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;

/// For state that a reboot should clear.
pub const RUN_DIR: &str = "/run/slurm-diagnose";

fn path() -> String {
    format!("{RUN_DIR}/slurmd.json")
}

/// Called in slurmd.
pub fn announce() {
    let slurmd = serde_json::to_vec(&Process::find(std::process::id())).unwrap_or_default();
    let _ = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(RUN_DIR)
        .and_then(|()| fs::write(path(), slurmd));
}

pub fn plugin_is_loaded() -> bool {
    let slurmd = fs::read(path()).ok().and_then(|json| serde_json::from_slice::<Process>(&json).ok());
    slurmd.is_some_and(|slurmd| slurmd.is_alive())
}
