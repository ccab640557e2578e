//! Measures the room that a user has left in a folder.

use diagnosis::facts::{Shortage, Storage, Tally};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// With less room than this, the write that failed was merely larger than our probe.
const NO_ROOM: u64 = 64 << 10;

pub fn probe(folder: &Path) -> Option<Storage> {
    let handle = File::open(folder).ok()?;
    let stat = nix::sys::statvfs::fstatvfs(&handle).ok()?;
    let tally = |total: u64, left: u64| {
        (total > 0).then_some(Tally { used: total.saturating_sub(left), limit: total })
    };
    let unit = stat.fragment_size();
    let bytes = tally(stat.blocks().saturating_mul(unit), stat.blocks_available().saturating_mul(unit));
    let files = tally(stat.files(), stat.files_available());
    let groups =
        [handle.metadata().ok()?.gid(), nix::unistd::getgid().as_raw()].map(|gid| (libc::GRPQUOTA, gid));
    let quotas = [(libc::USRQUOTA, nix::unistd::getuid().as_raw())]
        .into_iter()
        .chain(groups)
        .filter_map(|(kind, id)| quota(&handle, kind, id));
    let is_spent = |(bytes, files): &(Option<Tally>, Option<Tally>)| {
        bytes.is_some_and(|bytes| bytes.used.saturating_add(NO_ROOM) > bytes.limit)
            || files.is_some_and(|files| files.used >= files.limit)
    };
    let quota = quotas
        .filter(|quota| *quota != (None, None))
        .min_by_key(|quota| !is_spent(quota))
        .unwrap_or_default();
    let shortage = match try_writing(folder).map_err(|error| error.kind()) {
        Err(ErrorKind::QuotaExceeded) => Some(Shortage::Quota),
        Err(ErrorKind::StorageFull) => Some(Shortage::Full),
        Ok(()) if is_spent(&(bytes, files)) => Some(Shortage::Full),
        _ => None,
    };
    let (quota_bytes, quota_files) = quota;
    Some(Storage { folder: folder.into(), shortage, bytes, files, quota_bytes, quota_files })
}

/// Writes a few blocks to a nameless file.
pub(crate) fn try_writing(folder: &Path) -> io::Result<()> {
    let mut file = tempfile::tempfile_in(folder)?;
    // Bytes that do not compress, since a file system may store zeros for free.
    let noise: Vec<u8> =
        (0..8192u32).map(|n| (n.wrapping_mul(n).wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    file.write_all(&noise)?;
    // Network file systems report a quota only at the close.
    Ok(nix::unistd::close(file)?)
}

/// Bytes and files against their limits, on local file systems since Linux 5.14.
#[allow(unsafe_code)]
fn quota(folder: &File, kind: libc::c_int, id: u32) -> Option<(Option<Tally>, Option<Tally>)> {
    // SAFETY: all-zero is a valid `dqblk`, and the kernel writes no more than one to that address.
    let quota = unsafe {
        let mut quota: libc::dqblk = std::mem::zeroed();
        let status = libc::syscall(
            libc::SYS_quotactl_fd,
            folder.as_raw_fd(),
            libc::QCMD(libc::Q_GETQUOTA, kind),
            id,
            &raw mut quota,
        );
        (status == 0).then_some(quota)?
    };
    // The soft limit is the one that counts once its grace time is over, and the one to get under.
    let tally = |used, soft: u64, hard: u64| {
        Some(Tally { used, limit: [soft, hard].into_iter().find(|&limit| limit > 0)? })
    };
    let bytes = tally(
        quota.dqb_curspace,
        quota.dqb_bsoftlimit.saturating_mul(1024),
        quota.dqb_bhardlimit.saturating_mul(1024),
    );
    Some((bytes, tally(quota.dqb_curinodes, quota.dqb_isoftlimit, quota.dqb_ihardlimit)))
}
