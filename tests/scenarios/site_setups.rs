//! The main endings under settings that change when and where hooks run.

use scenarios::{Cluster, Setup, cluster, hog};

fn check_main_endings(cluster: &Cluster) {
    let out_of_memory = cluster.submit("--mem=60M --output=/dev/null", &hog(300, 60.0));
    let traced = cluster.submit("--diagnose --output=/dev/null", "echo lost words >&2\nsh -c 'exit 4'");
    let crashed =
        cluster.submit("--nodes=2", "srun sh -c 'ulimit -c 0; [ $SLURM_PROCID = 0 ] || kill -SEGV $$'");
    let unwritable = cluster.submit("--output=/usr/out", "true");
    let clean = cluster.submit("", "srun true");
    let cancelled = cluster.submit("--output=/dev/null", "trap 'exit 0' TERM; touch ready; sleep 600 & wait");
    cancelled.wait_for("ready").admin("scancel $JOB").diagnosis().is("cancelled (certain)");
    out_of_memory.diagnosis().is("out-of-memory (certain)").has("#SBATCH --mem=");
    traced.diagnosis().has("script, line 3: exit status 4").has("lost words").has("FAILED, exit 4:0");
    crashed.diagnosis().is("segfault (certain)").has("task 1 on n2");
    unwritable.diagnosis().is("output-unwritable (certain)").has("/usr/out");
    assert_eq!(clean.files(), [""; 0]);
    cluster.assert_healthy();
}

fn private_tmp(more: &str) -> Setup {
    let (setting, file) = match cluster().release() < (25, 11) {
        true => ("JobContainerType=job_container/tmpfs", "job_container.conf"),
        false => ("NamespaceType=namespace/tmpfs", "job_container.conf"),
    };
    Setup::default()
        .slurm(&format!("PrologFlags=contain\n{setting}\n{more}"))
        .file(file, "AutoBasePath=true\nBasePath=/var/spool/private")
}

#[test]
fn without_cgroup_plugins() {
    check_main_endings(&Setup::default().env("CLUSTER_CGROUP", "none").start());
}

#[test]
fn with_an_extern_step() {
    check_main_endings(&Setup::default().slurm("PrologFlags=contain").start());
}

#[test]
fn with_a_private_tmp() {
    check_main_endings(&private_tmp("").start());
}

#[test]
fn beside_another_epilog() {
    let prepare = "cd @DIR@; mkdir epilog.d; ln -s /run/product/slurm-diagnose-epilog epilog.d/50-diagnose\n\
                   printf '#!/bin/sh\\necho $SLURM_JOB_ID >>@DIR@/theirs\\n' >epilog.d/10-site; chmod +x epilog.d/10-site";
    let cluster = Setup::default().file("pre.sh", prepare).slurm("Epilog=@DIR@/epilog.d/*").start();
    check_main_endings(&cluster);
    assert_eq!(cluster.root("sort -u theirs | wc -l"), "6");
}

#[test]
#[ignore = "needs Slurm 24.05 or later"]
fn with_the_epilog_inside_the_job() {
    check_main_endings(&Setup::default().slurm("PrologFlags=RunInJob").start());
}

#[test]
#[ignore = "needs Slurm 24.05 or later"]
fn with_hooks_inside_the_jobs_namespace() {
    check_main_endings(&private_tmp("SlurmdParameters=config_overrides,contain_spank").start());
}
