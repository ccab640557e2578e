//! Jobs in the queue, on a cluster without accounting. Where the advice is a command, the job must start after it.

use super::{about, json, paste, until};
use scenarios::{Cluster, Setup, cluster};
use std::sync::LazyLock;

/// Each scenario that fills or breaks a node has its own.
pub fn varied() -> &'static Cluster {
    static VARIED: LazyLock<Cluster> = LazyLock::new(|| {
        let settings = "Licenses=solver:2\n\
            PartitionName=short Nodes=n1 MaxTime=10 MaxNodes=1 MaxMemPerNode=4000\n\
            PartitionName=closed Nodes=n1 State=DOWN\n\
            PartitionName=busy Nodes=n2\nPartitionName=serviced Nodes=n4";
        Setup::default().env("CLUSTER_NODES", "4").slurm(settings).start()
    });
    &VARIED
}

#[test]
fn holds_say_who_can_release_them() {
    let (own, admins) = (cluster().submit("--hold", "true"), cluster().submit("--begin=now+1day", "true"));
    about(admins.admin("scontrol hold $JOB")).has("held by an administrator").lacks("scontrol release");
    admins.admin("scancel $JOB");
    paste(&own, about(&own).has("Waiting alone will not help"), "scontrol release");
    until(&own, "COMPLETED");
}

#[test]
fn a_begin_time_is_given_and_can_be_lifted() {
    let job = cluster().submit("--begin=now+3hours", "true");
    paste(
        &job,
        about(until(&job, "BeginTime")).has("Waiting will help").has("--begin").has("(in "),
        "StartTime",
    );
    until(&job, "COMPLETED");
}

#[test]
fn a_dependency_names_its_job_and_says_whether_it_can_be_met() {
    let first = cluster().submit("--begin=now+1day", "exit 1");
    let second = cluster().submit(&format!("--dependency=afterok:{}", first.id), "true");
    let third = cluster().submit(&format!("--dependency=afterany:{}", second.id), "true");
    about(until(&second, "Dependency"))
        .has(&format!("is waiting for job {}", first.id))
        .has("Waiting will help");
    first.admin("scontrol update job=$JOB StartTime=now");
    let answer = about(until(&second, "DependencyNeverSatisfied"));
    answer.has("can never start").has(&format!("job {} to succeed", first.id)).has("ended as FAILED");
    about(&third).has(&format!("depends on job {}, which can never start", second.id));
    paste(&second, &answer, "scontrol update");
    until(&third, "COMPLETED");
}

#[test]
fn a_partitions_limits_are_given_with_a_fix_that_works() {
    let cases = [
        ("--time=30", "PartitionTimeLimit", "30m, and partition short allows at most 10m", "TimeLimit="),
        (
            "--time=5 --mem=5000M",
            "MaxMemPerLimit",
            "partition short allows at most 3.9 GiB",
            "MinMemoryNode=",
        ),
        (
            "--time=5 --nodes=2",
            "Partition",
            "asks for 2 nodes, and partition short allows at most 1",
            "NumNodes=",
        ),
    ];
    for (options, reason, words, fix) in cases {
        let job = varied().submit(&format!("--partition=short {options}"), "true");
        let answer = about(until(&job, reason));
        paste(&job, answer.has("can never start").has(words).has("would fit partitions main"), fix);
        until(&job, "COMPLETED");
    }
}

#[test]
fn a_limit_that_another_reason_hides_is_still_told() {
    let job = varied().submit("--partition=short --time=30 --hold", "true");
    about(&job).has("will probably never start").has("allows at most 10m").has("scontrol release");
}

#[test]
fn a_closed_partition_is_left_for_an_open_one() {
    let job = varied().submit("--partition=closed --time=5 --nodelist=n1", "true");
    paste(&job, about(until(&job, "PartitionDown")).has("partition closed, which is down"), "Partition=");
    until(&job, "COMPLETED");
}

#[test]
fn an_ordinary_wait_gives_the_place_in_the_queue_and_slurms_estimate() {
    let submit = |script| varied().submit("--partition=busy --exclusive --time=60", script);
    let running = submit("touch ready; sleep 3000");
    running.wait_for("ready");
    let (next, last) = (submit("true"), submit("true"));
    about(until(&next, "Resources"))
        .has("waiting for resources")
        .has("number 1 of 2")
        .has("Waiting will help");
    about(until(&last, "Priority")).has("waiting for its turn").has("number 2 of 2");
    scenarios::eventually("Slurm's estimate", || {
        json(varied(), &next.id)["start_estimate"].as_str().map(drop)
    });
    running.admin("scancel $JOB");
}

#[test]
fn a_node_that_is_out_of_service_is_named_with_its_reason() {
    varied().root("scontrol update node=n3 state=drain reason='broken fan'");
    let job = varied().submit("--partition=main --nodelist=n3 --time=5", "true");
    let answer = about(until(&job, "ReqNodeNotAvail"));
    paste(&job, answer.has("out of service").has("n3 (broken fan)"), "ReqNodeList=");
    until(&job, "COMPLETED");
}

#[test]
fn maintenance_in_the_way_gives_a_time_limit_that_fits_before_it() {
    varied().root(
        "scontrol create reservation=upgrade start=now+90minutes duration=60 flags=maint nodes=n4 users=root",
    );
    let job = varied().submit("--partition=serviced --time=600", "true");
    let answer = about(until(&job, "ReqNodeNotAvail"));
    paste(&job, answer.has("maintenance").has("upgrade keeps n4").has("time limit of 10h"), "TimeLimit=");
    until(&job, "COMPLETED");
}

#[test]
fn licences_are_counted() {
    let holder = varied().submit("--partition=short --licenses=solver:2", "touch ready; sleep 3000");
    holder.wait_for("ready");
    let job = varied().submit("--partition=short --licenses=solver", "true");
    about(until(&job, "Licenses")).has("asks for 1 of solver. The cluster has 2, with 2 in use");
    holder.admin("scancel $JOB");
}

#[test]
fn a_feature_that_has_gone_is_named() {
    varied().root("scontrol update node=n1 AvailableFeatures=old,fast ActiveFeatures=old,fast");
    let job = varied().submit("--partition=short --constraint=fast --begin=now+1day", "true");
    job.admin("scontrol update node=n1 ActiveFeatures=old AvailableFeatures=old; scontrol update job=$JOB StartTime=now");
    let answer = about(until(&job, "BadConstraints"));
    answer.has("can never start").has("has the features fast; its nodes have old");
    paste(&job, &answer, "Features=");
    paste(&job, &answer, "scontrol release");
    until(&job, "COMPLETED");
}
