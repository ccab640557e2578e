//! Jobs that hold nodes.

use super::{about, json, until};
use scenarios::{cluster, eventually};

#[test]
fn a_running_job_shows_its_use_its_time_and_its_log() {
    let script = "echo 'step 1 of 9'; python3 -c 'import time; held = b\"x\" * (80 << 20); open(\"ready\", \"w\"); time.sleep(3000)'";
    let job = cluster().submit("--mem=400M --time=60", script);
    about(job.wait_for("ready"))
        .has("is running, with")
        .has("last written")
        .has("step 1 of 9")
        .has("Memory 400 MiB")
        .lacks("error");
    let facts = eventually("a sample of its memory", || {
        Some(json(cluster(), &job.id))
            .filter(|facts| facts["resources"]["memory_used_bytes"].as_u64() > Some(80 << 20))
    });
    assert!(facts["seconds_left"].as_f64().is_some_and(|left| left <= 3600.0) && facts["error"].is_null());

    about(until(job.admin("scontrol suspend $JOB"), "SUSPENDED")).has("is suspended").has("Left:");
    job.admin("scontrol resume $JOB; scancel $JOB");
}

#[test]
fn a_fatal_error_is_reported_while_the_job_hangs_on() {
    let job = cluster().submit("", "python3 -c 'import no_such_package'; touch ready; sleep 3000");
    about(job.wait_for("ready"))
        .has("its log shows an error")
        .has("package-not-found")
        .has(&format!("scancel {}", job.id));
    job.admin("scancel $JOB");
}

#[test]
fn a_job_that_is_slow_to_die_is_completing() {
    let cluster = scenarios::Setup::default().slurm("KillWait=3000").start();
    let job = cluster.submit("", "trap '' TERM; touch ready; until [ -e go ]; do sleep .2; done");
    about(until(job.wait_for("ready").admin("scancel $JOB"), "COMPLETING"))
        .has("is completing")
        .has("Ask again");
    cluster.user(&job.dir, "touch go").ok();
    about(job.wait()).is("cancelled");
}
