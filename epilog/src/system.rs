//! Forks, signals and the change of user: all of the epilog's unsafe code.
//!
//! The root process never has a second thread, which is what makes its forks sound.
#![allow(unsafe_code)]

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{self, SigHandler, SigSet, Signal};
use nix::sys::wait::waitpid;
use nix::unistd::{self, ForkResult, Gid, Pid, Uid};
use serde::{Serialize, de::DeserializeOwned};
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

/// Whose job it is.
#[derive(Clone, Debug)]
pub struct Identity {
    pub uid: Uid,
    pub gid: Gid,
    /// From the job's record. Without one, the name service is asked.
    pub groups: Option<Vec<Gid>>,
}

/// Proof that this process has become the job's owner for good.
#[derive(Clone, Copy)]
pub struct AsUser(());

pub enum Failure {
    /// The child did not answer in time.
    TimedOut,
    Other(String),
}

/// slurmd waits until every copy of our stdout is closed, and a child may outlive us.
pub fn let_go_of_slurmd() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (unistd::dup2_stdin(&null), unistd::dup2_stdout(&null), unistd::dup2_stderr(&null));
    }
    close_inherited_files();
    let _ = (unistd::chdir("/"), SigSet::empty().thread_set_mask());
}

fn close_inherited_files() {
    // SAFETY: the callers hold no open file that they use or drop afterwards.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}

/// The last defence: ends this process with status 0, wherever it is waiting.
pub fn exit_after(limit: Duration) {
    extern "C" fn expire(_: libc::c_int) {
        exit()
    }
    let it_value = libc::timeval { tv_sec: limit.as_secs() as _, tv_usec: limit.subsec_micros() as _ };
    let timer = libc::itimerval { it_value, it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 } };
    // SAFETY: the handler calls only `_exit`, and `timer` outlives the call.
    unsafe {
        let _ = signal::signal(Signal::SIGALRM, SigHandler::Handler(expire));
        libc::setitimer(libc::ITIMER_REAL, &timer, std::ptr::null_mut());
    }
}

fn exit() -> ! {
    // SAFETY: ends the process without running anything that it shares with its parent.
    unsafe { libc::_exit(0) }
}

/// Runs `work` in a child, of which the caller must be the only thread.
fn fork(work: impl FnOnce()) -> io::Result<Pid> {
    // SAFETY: with one thread, no lock is held in the child. It never returns into the caller.
    match unsafe { unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            let _ = panic::catch_unwind(AssertUnwindSafe(work));
            exit()
        }
    }
}

/// Runs `work` in a process that nobody waits for, and that ends after `limit` at the latest.
pub fn detach(limit: Duration, work: impl FnOnce()) {
    // slurmd kills the Epilog's process group when it returns, so leave the group before that.
    let starter = fork(|| {
        let _ = unistd::setsid();
        close_inherited_files();
        let _ = fork(|| {
            exit_after(limit);
            work();
        });
    });
    let _ = starter.map(|pid| waitpid(pid, None));
}

/// Runs `work` as the user in a child and brings its result back. A child that will not end, as on a
/// hung mount, is handed to `stuck`.
pub fn run_as<T: Serialize + DeserializeOwned>(
    identity: &Identity,
    limit: Duration,
    stuck: impl FnOnce(Pid),
    work: impl FnOnce(AsUser) -> T,
) -> Result<T, Failure> {
    let other = |error: io::Error| Failure::Other(error.to_string());
    let (mut reader, mut writer) = io::pipe().map_err(other)?;
    let child = fork(|| {
        exit_after(limit + Duration::from_secs(1));
        let result = become_user(identity)
            .map(work)
            .map_err(|error| format!("cannot become uid {}: {error}", identity.uid));
        let _ = writer.write_all(&[serde_json::to_vec(&result).unwrap_or_default(), vec![b'\n']].concat());
    })
    .map_err(other)?;
    drop(writer);

    let mut answer = vec![];
    let mut ended = read_line(&mut reader, &mut answer, limit);
    if !ended {
        let _ = signal::kill(child, Signal::SIGKILL);
        ended = read_line(&mut reader, &mut vec![], Duration::from_millis(100));
    }
    if ended {
        let _ = waitpid(child, None);
    } else {
        stuck(child);
    }
    if !answer.ends_with(b"\n") {
        return Err(Failure::TimedOut);
    }
    serde_json::from_slice::<Result<T, String>>(&answer)
        .map_err(|error| other(error.into()))?
        .map_err(Failure::Other)
}

/// Reads up to a newline, and says whether the writer has ended instead.
fn read_line(reader: &mut PipeReader, line: &mut Vec<u8>, limit: Duration) -> bool {
    let end = Instant::now() + limit;
    let mut buffer = [0; 4096];
    while !line.ends_with(b"\n") && line.len() < 1 << 20 {
        let left =
            PollTimeout::try_from(end.saturating_duration_since(Instant::now())).unwrap_or(PollTimeout::MAX);
        if poll(&mut [PollFd::new(reader.as_fd(), PollFlags::POLLIN)], left) != Ok(1) {
            break;
        }
        match reader.read(&mut buffer) {
            Ok(length @ 1..) => line.extend_from_slice(&buffer[..length]),
            _ => return true,
        }
    }
    false
}

fn become_user(&Identity { uid, gid, ref groups }: &Identity) -> nix::Result<AsUser> {
    match (groups, groups.is_none().then(|| unistd::User::from_uid(uid).ok().flatten()).flatten()) {
        (Some(groups), _) => unistd::setgroups(groups)?,
        (None, Some(user)) => {
            unistd::initgroups(&std::ffi::CString::new(user.name).unwrap_or_default(), gid)?
        }
        (None, None) => unistd::setgroups(&[gid])?,
    }
    unistd::setresgid(gid, gid, gid)?;
    unistd::setresuid(uid, uid, uid)?;
    // Root's memory came along, so the user must not be able to look into this process.
    nix::sys::prctl::set_dumpable(false)?;
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o077));
    Ok(AsUser(()))
}
