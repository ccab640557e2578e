//! The evidence that only `--diagnose` collects: a trace of the script, and stderr that would be lost.
//!
//! Each pipe has a thread that does nothing but empty it, so the job never waits for storage of ours.

use crate::spank::Spank;
use crate::trace::{self, Script, Tracer};
use crate::worker::{self, Worker};
use nix::unistd::{Gid, Uid};
use record::StepRecord;
use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const KEPT_STDERR_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Collected {
    pub tracer: Option<Tracer>,
    stderr: VecDeque<u8>,
}

impl Collected {
    pub fn copy_into(&mut self, record: &mut StepRecord) {
        record.trace = self.tracer.as_ref().map(Tracer::trace);
        record.kept_stderr =
            (!self.stderr.is_empty()).then(|| String::from_utf8_lossy(self.stderr.make_contiguous()).into());
    }
}

#[derive(Clone, Default)]
pub struct Shared(Arc<Mutex<Collected>>);

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, Collected> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Deep {
    stderr: PipeWriter,
    events: Option<PipeWriter>,
    readers: Vec<Arc<PipeReader>>,
    owner: (u32, u32),
}

impl Deep {
    pub fn prepare(
        spank: &Spank,
        (uid, gid): (u32, u32),
        collected: &Shared,
        workers: &mut Vec<Worker>,
    ) -> io::Result<Self> {
        let mut readers = vec![];
        let mut collect = |take: fn(&mut Collected, &[u8])| -> io::Result<PipeWriter> {
            let (reader, writer) = worker::pipe()?;
            // Programs open /dev/stderr by name, which takes permission.
            nix::unistd::fchown(&writer, Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)))?;
            let (reader, collected) = (Arc::new(reader), collected.clone());
            readers.push(reader.clone());
            workers.push(Worker::spawn(move |stop| {
                loop {
                    let running = stop.wait(reader.as_fd(), None);
                    // A bug of ours must not stop the emptying.
                    let _ = std::panic::catch_unwind(|| {
                        worker::drain(&reader, |bytes| take(&mut collected.lock(), bytes))
                    });
                    if !running {
                        break;
                    }
                }
            })?);
            Ok(writer)
        };
        let stderr = collect(|collected, bytes| {
            collected.stderr.extend(bytes);
            collected.stderr.drain(..collected.stderr.len().saturating_sub(KEPT_STDERR_BYTES));
        })?;
        let script = spank.program().and_then(|path| Script::read(Path::new(path)));
        let events = script
            .is_some()
            .then(|| {
                collect(|collected, bytes| collected.tracer.iter_mut().for_each(|tracer| tracer.feed(bytes)))
            })
            .transpose()?;
        collected.lock().tracer = script.map(Tracer::new);
        Ok(Self { stderr, events, readers, owner: (uid, gid) })
    }

    /// Runs in the task.
    pub fn attach(&self, spank: &Spank, stderr_is_discarded: bool) {
        if stderr_is_discarded {
            let _ = nix::unistd::dup2_stderr(&self.stderr);
        }
        if let Some(events) = &self.events {
            let _ = trace::attach(spank, events);
        }
    }

    /// Where Slurm does not track every process, one may outlive the job and must not get SIGPIPE.
    pub fn release(self) {
        drop((self.stderr, self.events));
        for reader in self.readers.into_iter().filter_map(Arc::into_inner) {
            let has_writers = (&reader).read(&mut [0]).map_or(true, |length| length > 0);
            if has_writers
                && nix::fcntl::fcntl(&reader, nix::fcntl::F_SETFL(nix::fcntl::OFlag::empty())).is_ok()
            {
                let mut sink = Command::new("/bin/cat");
                sink.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).env_clear().current_dir("/");
                crate::spank::inherit_only_stdio(sink.uid(self.owner.0).gid(self.owner.1));
                let _ = sink.spawn();
            }
        }
    }
}
