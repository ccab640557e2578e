//! Lets the epilog know that the plugin is loaded, so that a job with no record never started.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// For state that a reboot should clear.
pub const RUN_DIR: &str = "/run/slurm-diagnose";

fn mark() -> PathBuf {
    Path::new(RUN_DIR).join("plugin.loaded")
}

/// Called when slurmd starts.
pub fn announce() {
    let _ =
        DirBuilder::new().recursive(true).mode(0o700).create(RUN_DIR).and_then(|()| fs::write(mark(), ""));
}

/// Called when slurmd ends.
pub fn withdraw() {
    let _ = fs::remove_file(mark());
}

pub fn plugin_is_loaded() -> bool {
    mark().exists()
}
