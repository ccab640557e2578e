//! Notes what the batch step's slurmstepd prints to the job's stderr, and passes it on unchanged.
//!
//! Slurm's "CANCELLED ... DUE TO" line is the only sign on the node of why a job was stopped, and
//! the log that holds it may be /dev/null, deleted, or shared with other jobs. An srun step is
//! left alone: its slurmstepd waits for every copy of that descriptor to close.

use crate::recorder::Shared;
use crate::worker::{self, Stop, Worker};
use nix::unistd::dup2_stderr;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;

pub struct Tap(Arc<PipeWriter>);

impl Tap {
    pub fn prepare(recorder: Shared) -> io::Result<(Self, Worker)> {
        let (reader, writer) = worker::pipe()?;
        let writer = Arc::new(writer);
        let tap = Self(writer.clone());
        Ok((tap, Worker::spawn(move |stop| drop(relay(stop, &reader, &writer, &recorder)))?))
    }

    /// Call once the task is forked. The thread does the switch, because under `contain_spank` the
    /// hook has only a copy of slurmstepd's descriptors.
    pub fn open(&self) {
        let _ = (&*self.0).write(b"\0");
    }
}

/// Gives slurmstepd its own stderr back, whichever way the relay ends.
struct Original(File);

impl Drop for Original {
    fn drop(&mut self) {
        let _ = dup2_stderr(&self.0);
    }
}

fn relay(stop: &Stop, mut reader: &PipeReader, writer: &PipeWriter, recorder: &Shared) -> io::Result<()> {
    while reader.read(&mut [0]).is_err() {
        if !stop.wait(reader.as_fd(), None) {
            return Ok(());
        }
    }
    let original = Original(io::stderr().as_fd().try_clone_to_owned()?.into());
    dup2_stderr(writer)?;
    loop {
        let running = stop.wait(reader.as_fd(), None);
        let mut text = vec![];
        worker::drain(reader, |bytes| {
            let _ = (&original.0).write_all(bytes);
            text.extend_from_slice(bytes);
        });
        if !text.is_empty() {
            recorder.lock().slurm_said(&String::from_utf8_lossy(&text));
        }
        if !running {
            return Ok(());
        }
    }
}
