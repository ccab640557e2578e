//! The command for users and admins.

mod doctor;
mod explain;
mod log;
pub mod output;

use clap::{CommandFactory, Parser, Subcommand};
use std::process::ExitCode;

/// Explains what is wrong with a Slurm job.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Print JSON.
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Log(log::Arguments),
    Explain(explain::Arguments),
    Doctor(doctor::Arguments),
    /// Print the script that completes sdiagnose's arguments in a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let Arguments { json, command } = Arguments::parse();
    match command {
        Command::Log(arguments) => log::run(arguments, json),
        Command::Explain(arguments) => explain::run(arguments, json),
        Command::Doctor(arguments) => doctor::run(arguments, json),
        Command::Completions { shell } => {
            let mut script = vec![];
            clap_complete::generate(shell, &mut Arguments::command(), "sdiagnose", &mut script);
            output::print(&String::from_utf8_lossy(&script));
            ExitCode::SUCCESS
        }
    }
}
