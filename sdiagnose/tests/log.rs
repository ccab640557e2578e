//! `sdiagnose log` and `sdiagnose explain`, as a user runs them.

use serde_json::Value;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

fn run(folder: &Path, arguments: &str, input: &[u8]) -> Output {
    fs::OpenOptions::new().create(true).append(true).open(folder.join("diagnose.toml")).unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_sdiagnose"))
        .args(arguments.split(' '))
        .current_dir(folder)
        .env("SLURM_CONF", folder.join("slurm.conf"))
        .env("PATH", "")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap()
}

#[track_caller]
fn json(output: &Output) -> Value {
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_log_on_standard_input_is_quoted_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let answer = json(&run(
        folder.path(),
        "log --json -",
        b"\xff\xfe\0binary\r\nrun.sh: line 3: bwa: command not found\r\n",
    ));
    assert_eq!(answer["summary"], "The job could not find the command bwa.");
    assert_eq!(answer["evidence"][0]["line"], 2);
    assert_eq!(answer["evidence"][0]["quote"][0], "run.sh: line 3: bwa: command not found");
}

#[test]
fn the_exit_status_speaks_when_the_log_does_not() {
    let folder = tempfile::tempdir().unwrap();
    for (exit, cause) in [
        ("0", "success"),
        ("3:0", "unknown"),
        ("0:11", "segfault"),
        ("139", "segfault"),
        ("0:125", "out-of-memory"),
    ] {
        assert_eq!(
            json(&run(folder.path(), &format!("log --json --exit {exit} /dev/null"), b""))["cause"],
            cause
        );
    }
}

#[test]
fn unusable_arguments_and_files_exit_2_with_a_reason() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, words) in [
        ("log", "FILE"),
        ("log --exit 256 /dev/null", "0 to 255"),
        ("log /dev/null gone.out", "cannot read gone.out"),
        ("log .", "not a regular file"),
        ("log /dev/zero", "not a regular file"),
        ("explain oom", "out-of-memory"),
    ] {
        let output = run(folder.path(), arguments, b"");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{arguments}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(words), "{output:?}");
    }
}

#[test]
fn a_200_gib_sparse_file_gives_its_ends_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    File::create(folder.path().join("a.out")).unwrap().write_all_at(b"MemoryError\n", 200 << 30).unwrap();
    let answer = json(&run(folder.path(), "log --json --exit 1 a.out", b""));
    assert_eq!(answer["cause"], "out-of-memory");
    assert!(answer["notes"][0].as_str().unwrap().contains("head and tail"), "{answer}");
}

#[test]
fn the_sites_rules_count_and_a_bad_one_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let rules = folder.path().join("rules");
    fs::create_dir(&rules).unwrap();
    let file = "\u{feff}[[rule]]\r\nid = 'a'\r\ncause = 'license'\r\npatterns = ['no seat']\r\n[[rule]]\r\nid = 'b'\r\n";
    fs::write(rules.join("site.toml"), file).unwrap();
    fs::write(folder.path().join("diagnose.toml"), format!("rules_dir = {rules:?}")).unwrap();
    let output = run(folder.path(), "log --json -", b"solver: no seat\n");
    assert_eq!(json(&output)["rule"], "a");
    assert!(String::from_utf8_lossy(&output.stderr).contains("site.toml: line 5: rule b: "), "{output:?}");
}

#[test]
fn explain_prints_one_cause_or_lists_all() {
    let folder = tempfile::tempdir().unwrap();
    let text = |arguments| String::from_utf8(run(folder.path(), arguments, b"").stdout).unwrap();
    assert!(text("explain OUT_OF_MEMORY").contains("--mem-per-cpu"));
    assert!(text("explain").lines().any(|line| line.starts_with("disk-quota ")));
    let all = json(&run(folder.path(), "explain --json", b""));
    assert_eq!(all.as_array().unwrap().len(), text("explain").lines().count());
}
