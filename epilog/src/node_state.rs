//! What the epilogs of one node share. It is kept under /run, so a reboot clears it.

use nix::fcntl::{Flock, FlockArg};
use record::{Process, Timestamp};
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A node may send this many queries at once, and then one each `QUERY_SPACING_MS`.
const QUERY_BURST: u64 = 60;
const QUERY_SPACING_MS: u64 = 500;
pub const MAX_STUCK_CHILDREN: usize = 8;

pub struct NodeState(PathBuf);

impl NodeState {
    pub fn of(node: &str) -> Self {
        Self(Path::new(record::presence::RUN_DIR).join(node))
    }

    /// Changes the time stored under `name`, unless `change` declines.
    fn update(&self, name: &str, change: impl FnOnce(u64, u64) -> Option<u64>) -> io::Result<bool> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(self.0.join(name))?;
        let file = Flock::lock(file, FlockArg::LockExclusive).map_err(|(_, errno)| errno)?;
        let mut stored = [0; 8];
        file.read_at(&mut stored, 0)?;
        let Some(time) = change(u64::from_le_bytes(stored), Timestamp::now().0) else { return Ok(false) };
        file.write_all_at(&time.to_le_bytes(), 0).map(|()| true)
    }

    /// The rate cap. What is stored is the time at which all queries so far will have been paid for.
    pub fn may_query(&self) -> bool {
        let most = QUERY_BURST * QUERY_SPACING_MS;
        let take = |paid_at: u64, now: u64| {
            // A debt beyond the most that can be run up means that the clock was set back.
            let debt = Some(paid_at.saturating_sub(now)).filter(|&debt| debt <= most).unwrap_or(0)
                + QUERY_SPACING_MS;
            (debt <= most).then_some(now + debt)
        };
        self.update("queries", take).unwrap_or(false)
    }

    /// True at most once in each `interval`.
    pub fn is_due(&self, name: &str, interval: Duration) -> bool {
        self.update(name, |last, now| (u128::from(now.abs_diff(last)) >= interval.as_millis()).then_some(now))
            .unwrap_or(false)
    }

    pub fn note_stuck(&self, process: &Process) {
        let folder = self.0.join("stuck");
        let json = serde_json::to_vec(process).unwrap_or_default();
        let _ = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .and_then(|()| fs::write(folder.join(process.pid.to_string()), json));
    }

    pub fn stuck_children(&self) -> usize {
        let notes =
            fs::read_dir(self.0.join("stuck")).into_iter().flatten().flatten().map(|entry| entry.path());
        let living = notes.filter_map(|path| {
            let process = serde_json::from_slice::<Process>(&fs::read(&path).ok()?).ok()?;
            if !process.is_alive() {
                let _ = fs::remove_file(path);
                return None;
            }
            Some(process)
        });
        living.filter(Process::is_blocked).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storm_of_queries_is_cut_off() {
        let folder = tempfile::tempdir().unwrap();
        let state = NodeState(folder.path().into());
        let start = Timestamp::now();
        let granted = (0..500).filter(|_| state.may_query()).count() as u64;
        let refilled = Timestamp::now().since(start).0 / QUERY_SPACING_MS + 1;
        assert!((QUERY_BURST..=QUERY_BURST + refilled).contains(&granted), "{granted}");
    }
}
