//! The script's `#!` line, and its shell's own view of its syntax.

use super::Problem;
use crate::sbatch::Script;
use gather::slurm::Client;
use nix::unistd::{AccessFlags, access};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, io};

/// Those whose `-n` reads a script and runs none of it.
const SHELLS: [&str; 5] = ["bash", "sh", "dash", "ksh", "zsh"];

pub fn check(script: &Script, notes: &mut Vec<String>) -> Option<Problem> {
    let bash = || ["#!/bin/bash".to_string()];
    let Some(line) = script.line(1).strip_prefix("#!") else {
        let message =
            "The first line does not begin with #! and an interpreter, so sbatch refuses the script.";
        return Some(Problem::error("interpreter", 1, message).fix("Make this the very first line:", bash()));
    };
    let (first, argument) = line.trim().split_once([' ', '\t']).unwrap_or((line.trim(), ""));
    let words: Vec<&str> = argument.split_whitespace().collect();
    let through_env = Path::new(first).ends_with("env") && is_program(Path::new(first));
    if through_env && words.len() > 1 && !words[0].starts_with("-S") {
        let message = format!(
            "Linux hands env all of \"{}\" as one name, and there is no such program.",
            argument.trim()
        );
        return Some(
            Problem::error("interpreter", 1, message)
                .fix("Write:", [format!("#!{first} -S {}", argument.trim())]),
        );
    }
    let named =
        words.iter().find(|word| !word.starts_with('-') && !word.contains('=')).filter(|_| through_env);
    let Some(program) =
        named.map_or(Some(PathBuf::from(first)).filter(|path| is_program(path)), |name| on_path(name))
    else {
        let name = named.unwrap_or(&first);
        let meant = Path::new(name).file_name().and_then(|name| on_path(name.to_str()?));
        let problem = Problem::error(
            "interpreter",
            1,
            format!("The interpreter {name} does not exist on this machine, or cannot be run."),
        );
        return Some(match meant {
            Some(path) => problem.fix("Write:", [format!("#!{}", path.display())]),
            None => problem.fix("Name one that does. For a shell script:", bash()),
        });
    };
    let shell = SHELLS.iter().find(|shell| program.ends_with(shell))?;
    syntax(script, &program, shell).unwrap_or_else(|error| {
        notes.push(format!("The script's syntax was not checked: {error}."));
        None
    })
}

fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| is_program(path))
}

fn syntax(script: &Script, program: &Path, shell: &str) -> io::Result<Option<Problem>> {
    let mut copy = tempfile::NamedTempFile::new()?;
    copy.write_all(script.text.as_bytes())?;
    let mut command = Command::new(program);
    match shell {
        // A script that is only read never gets to switch this on.
        "bash" if script.text.contains("extglob") => command.args(["-O", "extglob"]),
        "zsh" => command.arg("-f"),
        _ => &mut command,
    };
    command.env_clear().arg("-n").arg(copy.path());
    let client = Client { bin_dir: PathBuf::new(), timeout: Duration::from_secs(30) };
    let printed =
        client.finish(command).map_err(|_| io::Error::other(format!("{shell} did not finish reading it")))?;
    // bash only warns of a here-document that swallows the rest of the script.
    let Some(first) =
        printed.stderr.lines().next().filter(|line| !printed.success || line.contains("here-document"))
    else {
        return Ok(None);
    };
    let words =
        first.rsplit(&*copy.path().to_string_lossy()).next().unwrap_or(first).trim_start_matches([':', ' ']);
    let numbered = words
        .trim_start_matches("line ")
        .split_once(": ")
        .and_then(|(line, words)| Some((line.parse::<usize>().ok()?, words)));
    let (line, words) =
        numbered.map_or((None, words), |(line, words)| (Some(line).filter(|&line| line > 0), words));
    let problem = Problem::error(
        "syntax",
        line,
        format!("{shell} cannot read the script: {}.", words.trim_start_matches("warning: ")),
    );
    Ok(Some(match words {
        _ if words.contains("here-document") => problem.fix(
            "The word that ends a here-document must stand alone on its line, with no space around it.",
            [],
        ),
        _ if words.contains("end of file") || words.contains("EOF") => {
            problem.fix("Look for a quote, a bracket, an `if` or a `do` that is never closed.", [])
        }
        _ if shell == "sh" => {
            problem.fix("If the script is written for bash, begin it with:", ["#!/bin/bash".into()])
        }
        _ => problem,
    }))
}
