//! `sdiagnose doctor`.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_arguments: Arguments, _json: bool) -> ExitCode {
    eprintln!("sdiagnose: doctor is not available yet");
    ExitCode::from(2)
}
