//! Explains a job whose script Slurm never started.

use crate::facts::{Obstacle, ObstacleKind as Kind, Owner};
use crate::text::quote_path;
use crate::{Cause, Confidence, Evidence, Facts, Fault, Finding};
use record::WaitStatus;

pub fn explain(facts: &Facts) -> Finding {
    let status = facts.final_exit();
    if status != WaitStatus::IO_ERROR {
        let mut finding = Finding::new(Cause::NodeFailure, Confidence::Likely, "slurm.launch-failure");
        finding.headline = "could not be started on its node".into();
        finding.say("Slurm failed while it set the job up on the node. Nothing of yours ran.");
        finding.evidence.push(Evidence::stated(
            "Slurm",
            format!("exit status {status}, which is its own error {}", status.0),
        ));
        finding.blame_cluster();
        return finding;
    }
    let mut finding = Finding::new(Cause::OutputUnwritable, Confidence::Certain, "output.unknown");
    finding.evidence.push(Evidence::stated(
        "Slurm",
        "exit status 0:53, its mark for a file that it could not open at the start",
    ));
    match &facts.obstacle {
        Some(obstacle) => describe(facts, obstacle, &mut finding),
        None => {
            finding
                .say("Slurm could not open the job's output, error or input file, so the script never ran.");
            finding.advise(
                "Check that the folders in --output and --error exist, and that you can write to them.",
            );
        }
    }
    finding
}

fn describe(facts: &Facts, Obstacle { option, path, kind }: &Obstacle, finding: &mut Finding) {
    let owned =
        |owner: &Owner| format!("owner {}, group {}, mode {:04o}", owner.user, owner.group, owner.mode);
    let folder = path.parent().unwrap_or(path);
    let elsewhere = format!("Point --{option} at a folder that you can write to.");
    let quota = facts.site.quota_command.clone().unwrap_or("quota -s".into());
    let reading = *option == "input";
    let (rule, why, advice, paste) = match kind {
        Kind::MissingFolder(missing) if !reading => (
            "missing-folder",
            format!("The folder {} does not exist.", missing.display()),
            "Create it before you submit; a mkdir inside the script comes too late:".into(),
            Some(format!("mkdir -p {}", quote_path(folder))),
        ),
        Kind::UncreatableFolder(missing) if !reading => {
            ("missing-folder", format!("The folder {} does not exist, and you have no permission to create it.", missing.display()), elsewhere, None)
        }
        Kind::MissingFile | Kind::MissingFolder(_) | Kind::UncreatableFolder(_) => {
            ("missing-input", "That file does not exist.".into(), format!("Correct the path in --{option}."), None)
        }
        Kind::NotMounted(mount) => {
            finding.fault = Fault::Cluster;
            ("not-mounted", format!("The file system {} is not mounted on this node.", mount.display()), "Not your job's fault: tell the cluster's staff, and submit it again.".into(), None)
        }
        Kind::NotAFolder(file) => ("not-a-folder", format!("{} is a file, not a folder.", file.display()), elsewhere, None),
        Kind::IsAFolder => (
            "is-a-folder",
            "That path is a directory, and Slurm needs a file name.".into(),
            "Name a file in it:".into(),
            Some(facts.directive(&format!("--{option}={}", quote_path(&path.join("%x-%j.out"))))),
        ),
        Kind::ClosedFolder { folder, owner } => {
            let why = format!("You have no permission for the folder {} ({}).", folder.display(), owned(owner));
            match owner.is_job_owner {
                true => ("folder-permission", why, "It is yours, so you can open it up:".into(), Some(format!("chmod u+rwx {}", quote_path(folder)))),
                false => ("folder-permission", why, format!("Ask {} for access, or point --{option} elsewhere.", owner.user), None),
            }
        }
        Kind::ClosedFile(owner) => {
            let verb = if reading { "read" } else { "write to" };
            let why = format!("The file exists, is owned by {}, and you have no permission to {verb} it (mode {:04o}).", owner.user, owner.mode);
            match owner.is_job_owner {
                true => ("file-permission", why, "It is yours, so you can open it up:".into(), Some(format!("chmod u+rw {}", quote_path(path)))),
                false if reading => ("file-permission", why, format!("Ask {} for access.", owner.user), None),
                false => ("file-permission", why, "Move that file away, or give each job its own:".into(), Some(facts.directive(&format!("--{option}=%x-%j.out")))),
            }
        }
        Kind::ReadOnly => ("read-only", "Its file system is mounted read-only on this node.".into(), elsewhere, None),
        Kind::Quota => ("quota", "You are over your disk quota there.".into(), "Delete or move files, then check:".into(), Some(quota)),
        Kind::Full => ("disk-full", "Its file system is full.".into(), format!("Free some space there, or point --{option} elsewhere:"), Some(format!("df -h {}", quote_path(folder)))),
        Kind::Other(error) => ("other", format!("The system says: {error}."), elsewhere, None),
        Kind::Gone => ("passing", "It can be opened now, so the obstacle has gone, or it is one that only the start of the job met.".into(), "Submit the job again.".into(), None),
    };
    finding.rule = format!("output.{rule}");
    finding.headline = format!("never started: Slurm could not open its {option} file");
    finding.say(format!("Slurm could not open {}, so the script never ran.", path.display()));
    finding.say(why);
    finding.advise_pasting(advice, paste);
    let name = path.to_string_lossy();
    if name.contains("/~") || name.contains('$') {
        finding.advise("Slurm expands neither ~ nor $VARIABLES in #SBATCH lines. Write the path out.");
    }
}
