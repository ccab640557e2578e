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

const MAX_UNFINISHED: usize = 16 << 10;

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
    let mut unfinished = vec![];
    loop {
        let running = stop.wait(reader.as_fd(), None);
        worker::drain(reader, |bytes| {
            let _ = (&original.0).write_all(bytes);
            unfinished.extend_from_slice(bytes);
        });
        if let Some(lines) = take_whole_lines(&mut unfinished) {
            recorder.lock().slurm_said(&lines);
        }
        if !running {
            return Ok(());
        }
    }
}

/// Slurm may write one message in several pieces.
fn take_whole_lines(text: &mut Vec<u8>) -> Option<String> {
    let last_newline = text.iter().rposition(|&byte| byte == b'\n');
    let end = last_newline.or((text.len() > MAX_UNFINISHED).then(|| text.len() - 1))?;
    Some(String::from_utf8_lossy(text.drain(..=end).as_slice()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_in_pieces_is_noted_whole() {
        let mut text = b"first\n*** JOB 7 STEPD TERMIN".to_vec();
        assert_eq!(take_whole_lines(&mut text).as_deref(), Some("first\n"));
        assert_eq!(take_whole_lines(&mut text), None);
        text.extend(b"ATED ***\n");
        assert_eq!(take_whole_lines(&mut text).as_deref(), Some("*** JOB 7 STEPD TERMINATED ***\n"));
    }
}
