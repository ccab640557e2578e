//! When storage is the cause, and when there is nowhere to write.

use scenarios::{Cluster, Setup, Text, cluster, eventually};
use std::path::PathBuf;

/// A small file system of `jobuser`'s. It is visible only inside the cluster.
fn small_disk(cluster: &Cluster, options: &str) -> PathBuf {
    let folder = cluster.folder();
    cluster.root(&format!("mount -t tmpfs -o uid=20001,{options} none {}", folder.display()));
    folder
}

#[test]
fn a_full_disk_is_found_although_it_swallowed_the_message() {
    let job = cluster().submit_in(&small_disk(cluster(), "size=1M"), "", "head -c 5M /dev/zero >big");
    let text = job.diagnosis_in(&cluster().home().join(".slurm-diagnose"));
    text.is("disk-full").has("is full").has("1 MiB of 1 MiB");
    assert_eq!(cluster().root(&format!("ls -A {}", job.dir.display())), format!("big\nslurm-{}.out", job.id));
}

#[test]
fn running_out_of_inodes_is_told_apart() {
    let job = cluster().submit_in(&small_disk(cluster(), "nr_inodes=20"), "", "touch {1..30} 2>/dev/null");
    job.diagnosis_in(&cluster().home().join(".slurm-diagnose"))
        .is("disk-full")
        .has("no inodes left")
        .has("20 of 20 inodes")
        .has("df -i");
}

#[test]
fn storage_is_not_blamed_for_a_crash() {
    let job = cluster().submit_in(
        &small_disk(cluster(), "size=1M"),
        "",
        "head -c 5M /dev/zero >big; ulimit -c 0; kill -SEGV $$",
    );
    job.diagnosis_in(&cluster().home().join(".slurm-diagnose"))
        .is("segfault (certain)")
        .has("does not explain this ending");
}

#[test]
fn an_unwritable_output_is_explained_exactly() {
    let explained = |prepare: &str, options: &str, words: &str| {
        let folder = cluster().folder();
        cluster().root(&format!("cd {}; {prepare}", folder.display()));
        cluster()
            .submit_in(&folder, options, "true")
            .diagnosis()
            .is("output-unwritable (certain)")
            .has(words);
    };
    explained(
        "mkdir -m 700 closed closed/in",
        "--output=closed/in/out",
        "/closed (owner root, group root, mode 0700)",
    );
    explained("touch out", "--output=out", "is owned by root");
    explained("install -o otheruser /dev/null err", "--error=err", "is owned by otheruser");
    explained("mkdir ro; mount -t tmpfs -o ro none ro", "--output=ro/out", "read-only");
    explained("install -d -o jobuser logs", "--output=logs", "is a directory");
    explained("install -m 600 /dev/null in", "--input=in", "no permission to read");
    explained(":", "--input=absent", "could not open its input file");
    // Later releases create the folder themselves.
    if cluster().release() < (23, 2) {
        explained(":", "--output='my logs/%j.out'", "/my logs does not exist");
    }
}

#[test]
fn an_absent_mount_is_the_clusters_fault() {
    let cluster = Setup::default().start();
    cluster.root(
        "mkdir scratch; echo \"files:/x $PWD/scratch nfs defaults\" >fstab; mount --bind fstab /etc/fstab",
    );
    let job = cluster.submit(&format!("--output={}/scratch/me/out", cluster.dir.display()), "true");
    job.diagnosis().is("output-unwritable").has("/scratch is not mounted").has("Not your job's fault");
}

#[test]
fn a_missing_work_dir_is_named() {
    let folder = cluster().folder();
    let job = cluster().submit_in(
        &folder,
        &format!("--chdir=/nowhere --output={}/out", folder.display()),
        "test -e input.dat",
    );
    job.diagnosis().has("The work dir /nowhere was missing").has("ran the job in /tmp");
}

mod accounting {
    use super::*;

    #[test]
    fn with_nowhere_to_write_the_verdict_goes_to_system_comment() {
        let cluster = Setup::default().env("CLUSTER_ACCOUNTING", "1").start();
        cluster.root("mount -t tmpfs -o uid=20001,size=1M none home/jobuser; head -c 5M /dev/zero >home/jobuser/big || true");
        let comment = |id: &str| cluster.root(&format!("sacct -nPX -j {id} -o systemcomment"));

        let taken = cluster.submit_in(&cluster.home(), "", "until [ -e go ]; do sleep .1; done; echo words");
        let mark = format!("sacctmgr -i modify job where jobid={} set SystemComment=theirs", taken.id);
        eventually("the job to reach the database", || {
            (cluster.try_root(&mark).status == 0 && comment(&taken.id) == "theirs").then_some(())
        });
        taken.admin("touch home/jobuser/go").wait();

        let job = cluster.submit_in(&cluster.home(), "", "echo words");
        let verdict = eventually("the comment", || Some(comment(&job.id)).filter(|text| !text.is_empty()));
        Text::from(verdict.as_str()).has("disk-full").has("ran out of disk space");
        cluster.syslog_line(&format!("job={} ", job.id)).has("cause=disk-full").has("file=none");
        assert_eq!(comment(&taken.id), "theirs");
        assert_eq!(cluster.root("find home/jobuser -name '*diagnosis*'"), "");
    }
}
