//! `--diagnose` and `SLURM_DIAGNOSE`.

use scenarios::{Setup, Text, cluster};

#[test]
fn it_shows_in_the_help_of_all_three_commands() {
    for command in ["sbatch", "salloc", "srun"] {
        Text::from(cluster().root(&format!("{command} --help")).as_str()).has("--diagnose");
    }
}

#[test]
fn every_way_of_asking_gives_a_file() {
    let jobs = [
        cluster().submit("", "#SBATCH --diagnose\ntrue"),
        cluster().submit("--diagnose --export=NONE", "true"),
        cluster().submit("--export=ALL,SLURM_DIAGNOSE=1", "true"),
    ];
    for job in jobs {
        job.diagnosis().is("success");
    }
    let folder = cluster().folder();
    let id = cluster().user(&folder, "SLURM_DIAGNOSE=json sbatch --parsable --export=NONE --wrap true").ok();
    assert_eq!(cluster().job(&folder, &id).json()["cause"], "success");
}

#[test]
fn an_unknown_word_is_refused_at_submission() {
    for command in [
        "sbatch --diagnose=jsno --wrap true",
        "SLURM_DIAGNOSE=jsno sbatch --wrap true",
        "srun --diagnose=json,jsno true",
    ] {
        let result = cluster().user(&cluster().folder(), command);
        assert_ne!(result.status, 0);
        result.stderr.has("\"jsno\"").has("json, off");
        result.stdout.lacks("Submitted");
    }
}

#[test]
fn json_holds_the_contracts_fields() {
    let job = cluster().submit("--diagnose=json --mem=100M", "kill -ABRT $$");
    let json = job.json();
    assert_eq!(
        (&json["format"], &json["cause"], &json["confidence"]),
        (&1.into(), &"abort".into(), &"certain".into())
    );
    assert_eq!((&json["retry"], &json["job"]["id"]), (&"after-change".into(), &job.id.as_str().into()));
    assert_eq!(json["resources"]["memory_asked_bytes"], 100 << 20);
    assert!(
        json["rule"].is_string()
            && json["summary"].is_string()
            && json["advice"].is_array()
            && json["evidence"].is_array()
    );
}

#[test]
fn off_means_no_file() {
    assert_eq!(cluster().submit("--diagnose=off", "exit 1").files(), [""; 0]);
}

#[test]
fn a_nested_submission_inherits_it() {
    let outer = cluster().submit("--diagnose=json", "sbatch --parsable --wrap true >inner");
    let inner = cluster().job(&outer.dir, &Text::read(&outer.wait().dir.join("inner")));
    assert_eq!(inner.json()["cause"], "success");
}

#[test]
fn the_site_chooses_when_to_write() {
    let all = Setup::default().settings("write = 'all'").start();
    all.submit("", "true").diagnosis().is("success");
    let requested = Setup::default().settings("write = 'requested'").start();
    assert_eq!(requested.submit("", "exit 1").files(), [""; 0]);
    requested.submit("--diagnose", "exit 1").diagnosis().is("unknown");
}
