//! The packages and `make install`, put on a real cluster whose system folders are private overlays.

use scenarios::{Cluster, Setup, Text};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const EPILOG: &str = "libexec/slurm-diagnose/slurm-diagnose-epilog";
const OVERLAYS: &str = r#"rm /run/product/*
    for top in usr var/{lib,log,cache,spool}; do
      mkdir -p /run/overlay/$top/{upper,work}
      mount -t overlay -o lowerdir=/$top,upperdir=/run/overlay/$top/upper,workdir=/run/overlay/$top/work none /$top
    done"#;

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn artefacts() -> PathBuf {
    env::var_os("ARTEFACTS").map_or(checkout().join("target/release"), PathBuf::from)
}

#[track_caller]
fn run(command: &mut Command) -> Text {
    let output = command.current_dir(checkout()).env("ARTEFACTS", artefacts()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

/// A cluster that is configured for the product under `prefix`, and does not have it yet.
fn bare_cluster(prefix: &str, plugstack: &str) -> Cluster {
    let setup = Setup::default().env("CLUSTER_NODES", "1").file("pre.sh", OVERLAYS);
    let cluster = setup.slurm(&format!("Epilog={prefix}/{EPILOG}")).file("plugstack.conf", plugstack).start();
    // Nothing below may reach the host's own /usr or package database.
    assert_eq!(cluster.root("stat -fc %T /usr /var/{lib,spool} | uniq"), "overlayfs");
    cluster
}

/// Builds revisions 1 and 2 into the cluster's folder, then hides the checkout from the cluster.
fn build_twice(cluster: &Cluster, kind: &str) -> [Text; 2] {
    let build = checkout().join("packaging").join(kind).join("build");
    let packages =
        ["1", "2"].map(|revision| run(Command::new(&build).arg(&cluster.dir).env("REVISION", revision)));
    cluster.root(&format!("mount -t tmpfs none '{}'", checkout().display()));
    packages
}

/// Runs `command` in the middle of a job, while a loop watches that the Epilog's path never goes away.
#[track_caller]
fn during_a_job<'a>(cluster: &'a Cluster, prefix: &str, command: &str) -> scenarios::Job<'a> {
    let job = cluster.submit("", "touch ready; until [ -e go.out ]; do sleep .1; done; exit 3");
    job.wait_for("ready").admin(&format!(
        "touch watch; (while [ -e watch ]; do [ -x {prefix}/{EPILOG} ] || touch missing; done) &
        {command}
        rm watch; wait; [ ! -e missing ] || {{ echo the Epilog was missing; exit 1; }}"
    ));
    fs::write(job.dir.join("go.out"), "").unwrap();
    assert_eq!(job.slurm_state(), "FAILED 3:0");
    job
}

/// Install, use, upgrade, remove with both lines still configured, and install again.
fn life_cycle(cluster: &Cluster, prefix: &str, [install, upgrade, remove]: [&str; 3]) {
    let configuration = "cat /etc/slurm/*.conf; ls -R /etc/slurm";
    let before = cluster.root(configuration);
    cluster.root(install);
    let doctor = format!("nsenter -t $(cat /run/n1.pid) -m {prefix}/bin/sdiagnose doctor");
    Text::from(cluster.root(&doctor).as_str()).has("0 faults, 0 warnings");
    cluster.submit("--output=/dev/null", "kill -SEGV $$").diagnosis().is("segfault (certain)");
    cluster.submit("--diagnose", "true").diagnosis().is("success");
    cluster.assert_healthy();

    during_a_job(cluster, prefix, upgrade).diagnosis().has("exit code 3").has("Memory");
    cluster.assert_healthy();

    assert_eq!(during_a_job(cluster, prefix, remove).files(), [""; 0]);
    assert_eq!(cluster.submit("", "srun true").slurm_state(), "COMPLETED 0:0");
    assert_eq!(cluster.root("sinfo -h -R"), "");
    let left = r"find /run/overlay/usr/upper -path '*diagnose*' -type f,l -printf '/usr/%P\n'";
    assert_eq!(cluster.root(left), format!("{prefix}/{EPILOG}"));

    cluster.root(upgrade);
    cluster.submit("", "exit 4").diagnosis().has("exit code 4");
    assert_eq!(cluster.root(configuration), before);
}

const UNCONFIGURE: &str = "sed -i /^Epilog=/d /etc/slurm/slurm.conf; scontrol reconfigure
    until scontrol show config >config && ! grep -q diagnose-epilog config; do sleep .2; done";

#[test]
fn the_deb_is_installed_upgraded_and_removed_under_running_jobs() {
    let cluster = bare_cluster("/usr", "optional /usr/lib/slurm-diagnose/libspank_diagnose.so");
    let [first, second] = build_twice(&cluster, "deb");
    let (major, minor) = cluster.release();
    first.has(&format!("+slurm{major}.{minor:02}_"));
    run(Command::new("dpkg-deb").args(["--field", &first]))
        .has(&format!("built for Slurm {major}.{minor:02}"));
    let dpkg = "dpkg --no-triggers --force-unsafe-io";
    life_cycle(
        &cluster,
        "/usr",
        [&format!("{dpkg} -i {first}"), &format!("{dpkg} -i {second}"), &format!("{dpkg} -r slurm-diagnose")],
    );

    cluster.root(&format!("{dpkg} --purge slurm-diagnose; /usr/{EPILOG}; {dpkg} -i {second}"));
    cluster.root(&format!("{UNCONFIGURE}; {dpkg} --purge slurm-diagnose"));
    assert_eq!(cluster.root("dpkg-divert --list '*diagnose*'; find /usr/libexec -name '*diagnose*'"), "");
}

#[test]
fn the_rpm_is_installed_upgraded_and_removed_under_running_jobs() {
    let cluster = bare_cluster("/usr", "include /usr/share/slurm-diagnose/plugstack.conf");
    let [first, second] = build_twice(&cluster, "rpm");
    let (major, minor) = cluster.release();
    first.has(&format!(".slurm{major}.{minor:02}."));
    // On Debian, rpm's database does not know the C library.
    let rpm = "rpm --dbpath /run/rpm --nodeps";
    life_cycle(
        &cluster,
        "/usr",
        [&format!("{rpm} -i {first}"), &format!("{rpm} -U {second}"), &format!("{rpm} -e slurm-diagnose")],
    );

    cluster.root(&format!("{UNCONFIGURE}; {rpm} -e slurm-diagnose"));
    assert_eq!(cluster.root("find /usr/libexec -name '*diagnose*'"), "");
    assert_eq!(
        &*cluster.user(&cluster.folder(), "sbatch --wrap true").stderr,
        "",
        "an include of nothing is silent"
    );
}

#[test]
fn make_install_replaces_and_removes_under_running_jobs() {
    let prefix = "/usr/local/site";
    let cluster = bare_cluster(prefix, &format!("include {prefix}/share/slurm-diagnose/plugstack.conf"));
    let make =
        format!("make -C '{}' PREFIX={prefix} ARTEFACTS='{}'", checkout().display(), artefacts().display());
    let install = format!("umask 077; {make} install");
    life_cycle(&cluster, prefix, [&install, &install, &format!("{make} uninstall")]);

    // A wrapper outside Slurm's folder hides the name from slurm.conf.
    cluster.root(&format!(
        "{UNCONFIGURE}; printf '#!/bin/sh\\nexec {prefix}/{EPILOG}\\n' >site; chmod +x site
        echo Epilog=$PWD/site >>/etc/slurm/slurm.conf; scontrol reconfigure; {make} uninstall; ./site"
    ));
}

#[test]
fn a_staged_install_has_its_manuals_and_names_the_final_paths() {
    let stage = tempfile::tempdir().unwrap();
    let make =
        |target| run(Command::new("make").args([target, "PREFIX=/opt/d"]).env("DESTDIR", stage.path()));
    make("install");
    let read = |path: &str| Text::read(&stage.path().join("opt/d/share").join(path));
    read("slurm-diagnose/plugstack.conf").has("optional /opt/d/lib/slurm-diagnose/libspank_diagnose.so");
    read("man/man1/sdiagnose.1").has(".SH NAME").has("doctor");
    read("man/man5/diagnose.toml.5").has(".SH NAME").has("fallback_dir");
    read("man/man8/slurm-diagnose-epilog.8").has("Epilog=/opt/d/libexec/");
    for script in [
        "bash-completion/completions/sdiagnose",
        "zsh/site-functions/_sdiagnose",
        "fish/vendor_completions.d/sdiagnose.fish",
    ] {
        read(script).has("doctor");
    }
    make("uninstall");
    assert_eq!(&*run(Command::new("find").arg(stage.path()).args(["!", "-type", "d"])), "");
}

#[test]
fn sdiagnose_builds_without_slurms_headers() {
    let tree = run(Command::new(env!("CARGO")).args([
        "tree",
        "--locked",
        "--offline",
        "-p",
        "sdiagnose",
        "-e",
        "no-dev",
    ]));
    tree.has("diagnosis v").lacks("bindgen").lacks("slurm-diagnose v");
}
