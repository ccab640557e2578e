//! `--diagnose`: the failing line, and stderr that would have been lost.

use scenarios::{Text, cluster};
use std::os::unix::fs::MetadataExt;

#[test]
fn the_first_failing_line_comes_first_and_as_written() {
    let job = cluster().submit(
        "--diagnose --export=ALL,TOKEN=hunter2",
        "true\nsh -c 'exit 4' $TOKEN | cat\nsh -c 'exit 5'\nexit 3",
    );
    let text = job.diagnosis();
    text.has("failed at line 3 of its script")
        .has("script, line 3: exit status 4 inside a pipeline (4 | 0) sh -c 'exit 4' $TOKEN | cat");
    text.has("script, line 4: exit status 5")
        .has("script, line 5: the script ended here, with exit status 3")
        .lacks("hunter2");
    assert_eq!(job.path().metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn a_failed_command_alone_is_a_success_with_a_note() {
    let text = cluster().submit("--diagnose", "grep nothing /dev/null\necho done").diagnosis();
    text.is("success").has("A command failed on line 2").has("grep nothing /dev/null");
}

#[test]
fn the_running_line_is_named_when_slurm_stops_the_job() {
    let job = cluster().submit(
        "--diagnose",
        "tidy() {\n  echo tidying\n}\ntrap tidy TERM EXIT\nsh -c 'touch ready; sleep 600'\necho after",
    );
    job.wait_for("ready")
        .admin("scancel $JOB")
        .diagnosis()
        .is("cancelled")
        .has("script, line 6: running at the end sh -c 'touch ready; sleep 600'");
}

#[test]
fn the_job_behaves_the_same_and_the_sites_bash_env_still_runs() {
    let script = "#!/bin/bash -x\ntrap 'echo err $LINENO' ERR\ntrap 'echo bye $?' EXIT\nmodule\nbash -c 'module; false; echo $BASH_ENV'\n\
                  f() { false; true; }\nf\nfalse\nexit 3";
    let run = |option| {
        let folder = cluster().folder();
        cluster().user(&folder, "echo '{ module() { echo loaded; }; } 2>/dev/null' >lmod").ok();
        let job = cluster().submit_in(&folder, &format!("{option} --export=ALL,BASH_ENV=./lmod"), script);
        (job.log(), job.slurm_state(), job.diagnosis())
    };
    let (plain, traced) = (run(""), run("--diagnose"));
    plain.0.has("loaded").has("err 8").has("bye 3");
    assert_eq!((plain.0, plain.1), (traced.0, traced.1));
    traced.2.has("script, line 6: exit status 1").has("script, line 8: exit status 1");
}

#[test]
fn a_script_that_takes_the_trap_is_told_where_tracing_stopped() {
    cluster().submit("--diagnose", "true\ntrap : DEBUG\nexit 1").diagnosis().has("Tracing stopped at line 3");
}

#[test]
fn other_interpreters_run_untouched() {
    let job = cluster().submit("--diagnose", "#!/usr/bin/env python3\nimport os\nprint(os.environ.get('BASH_ENV'), sorted(os.listdir('/proc/self/fd')))");
    assert_eq!(job.log(), Text::from("None ['0', '1', '2', '3']\n"));
}

#[test]
fn discarded_stderr_is_kept_within_bounds() {
    let script = "yes noise | head -c 30M >&2\necho the last words >/dev/stderr\nexit 3";
    let job = cluster().submit("--diagnose --output=/dev/null", script);
    job.diagnosis().has("stderr (kept by --diagnose)").has("the last words").has("FAILED, exit 3:0");
    assert_eq!(job.path().metadata().unwrap().mode() & 0o777, 0o600);
}
