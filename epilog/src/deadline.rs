//! Shares the epilog's time among things that may hang.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Deadline {
    start: Instant,
    total: Duration,
}

impl Deadline {
    pub fn start(total: Duration) -> Self {
        Self { start: Instant::now(), total }
    }

    /// When the process ends, whatever it is doing.
    pub fn hard_limit(self) -> Duration {
        self.total.mul_f64(0.97)
    }

    /// The time left before `fraction` of the whole has passed.
    pub fn until(self, fraction: f64) -> Duration {
        self.total.mul_f64(fraction).saturating_sub(self.start.elapsed())
    }

    /// `fraction` of the whole, from now, but ending in time for the child to report back.
    pub fn share(self, fraction: f64) -> Duration {
        self.total.mul_f64(fraction).min(self.until(0.86))
    }
}

/// Gives up on `work` after `limit`, and leaves its thread behind. For the user's child only, which
/// never forks afterwards and is killed if it does not end.
pub fn within<T: Send + 'static>(limit: Duration, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(work())).ok()?;
    receiver.recv_timeout(limit).ok()
}
