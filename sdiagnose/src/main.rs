//! The command for users and admins.

use clap::Parser;
use std::{fs, path::PathBuf, process::ExitCode};

/// Explains what is wrong with a Slurm job.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// A diagnosis file to show.
    file: PathBuf,
}

fn main() -> ExitCode {
    let Arguments { file } = Arguments::parse();
    match fs::read(&file) {
        Ok(text) => {
            String::from_utf8_lossy(&text)
                .lines()
                .for_each(|line| println!("{}", diagnosis::text::clean(line)));
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("sdiagnose: {}: {error}", file.display());
            ExitCode::FAILURE
        }
    }
}
