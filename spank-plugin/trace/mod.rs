//! Follows a bash script through a DEBUG trap, to name the lines that failed.

mod script;
mod tracer;

pub use script::Script;
pub use tracer::Tracer;

use crate::spank::{self, Spank};
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::fs::File;
use std::io::{self, PipeWriter, Write};

/// Descriptors that no script is likely to choose. `prelude.bash` names them too.
const EVENT_FD: i32 = 617;
const PRELUDE_FD: i32 = 618;
const SPARE_FD: u64 = 619;

/// Makes the task's bash read the prelude. Runs in the task, as the user.
pub fn attach(spank: &Spank, events: &PipeWriter) -> io::Result<()> {
    if nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE)?.0 <= SPARE_FD {
        return Ok(());
    }
    // In POSIX mode bash would not read the prelude, and in verbose mode it would print it.
    let inherited = spank.env::<String>(c"SHELLOPTS").unwrap_or_default();
    if inherited.contains("verbose")
        || inherited.contains("posix")
        || spank.env_bytes(c"POSIXLY_CORRECT").is_some()
    {
        return Ok(());
    }
    let theirs = spank.env_bytes(c"BASH_ENV").map(String::from_utf8).transpose().map_err(io::Error::other)?;
    let mut file = File::from(memfd_create("prelude", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(prelude(std::process::id(), theirs.as_deref()).as_bytes())?;
    spank::leave_open_as(events, EVENT_FD)?;
    spank::leave_open_as(&file, PRELUDE_FD)?;
    spank.set_env(c"BASH_ENV", &format!("/proc/self/fd/{PRELUDE_FD}"));
    Ok(())
}

fn prelude(pid: u32, theirs: Option<&str>) -> String {
    let restore = theirs.map_or("builtin unset BASH_ENV".into(), |value| {
        format!("BASH_ENV='{}'", value.replace('\'', r"'\''"))
    });
    // Bash expands the value as if in double quotes, then a leading ~, and does not search PATH.
    let path = match theirs.unwrap_or_default() {
        value if value.starts_with("~/") => format!("$HOME{}", &value[1..]),
        value if value.is_empty() || value.starts_with(['/', '$']) => value.into(),
        value => format!("./{value}"),
    };
    include_str!("prelude.bash")
        .replace("FILL_PID", &pid.to_string())
        .replace("FILL_THEIRS", &path.replace('"', "\\\""))
        .replace("FILL_RESTORE", &restore)
}

#[cfg(test)]
mod tests;
