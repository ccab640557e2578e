//! `sdiagnose explain`.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_arguments: Arguments, _json: bool) -> ExitCode {
    eprintln!("sdiagnose: explain is not available yet");
    ExitCode::from(2)
}
