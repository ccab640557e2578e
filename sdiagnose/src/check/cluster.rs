//! Sets a job's options against the cluster: its partitions, accounts, QOS and limits.

use super::submission::{self, Verdict};
use super::{Problem, Severity};
use crate::change::Change;
use crate::clock::ahead;
use crate::fit::{self, Misfit, Need};
use crate::page::{advice, listed};
use crate::quota;
use crate::sbatch::{self, Setting};
use crate::site::Site;
use gather::slurm::cluster::{self, PartitionInfo};
use gather::slurm::limits::{Asker, Holder};
use gather::slurm::{Association, Error, Session, Tres};
use record::{MemoryRequest, Millis, Request, Timestamp};

struct Job<'a> {
    slurm: &'a Session,
    settings: &'a [Setting],
    need: Need,
    /// Slurm's words, if it would refuse the job.
    refusal: Option<String>,
}

pub fn check(
    site: &Site,
    slurm: &Session,
    settings: &[Setting],
    notes: &mut Vec<String>,
) -> Result<Vec<Problem>, Error> {
    if let Some(name) = sbatch::value(settings, "clusters").or(sbatch::value(settings, "cluster"))
        && slurm.setting("ClusterName").as_deref() != Some(name)
    {
        notes.push(format!("The job is for the cluster {name}, whose limits were not checked."));
        return Ok(vec![]);
    }
    let partitions = slurm.partitions()?;
    let (request, max_nodes) = sbatch::request(settings);
    let (refusal, routed, start) = match submission::test(slurm, settings)? {
        Verdict::Accepted { partition, start } => (None, partition, start),
        Verdict::Refused(words) => (Some(words), None, None),
    };
    // A site's own rules may send the job to another partition than the one it names.
    let named = request
        .partition
        .clone()
        .filter(|names| routed.as_ref().is_none_or(|own| names.split(',').any(|name| name == own)));
    let default =
        partitions.iter().find(|partition| partition.is_default).map(|partition| partition.name.clone());
    let names = named.or(routed).or(default).unwrap_or_default();
    let own: Vec<&PartitionInfo> =
        partitions.iter().filter(|it| names.split(',').any(|name| name == it.name)).collect();

    let user = site.user_name();
    let asker = Asker {
        user: &user,
        uid: site.uid,
        account: request.account.as_deref(),
        partition: names.split(',').next().unwrap_or_default(),
    };
    let mut accounts = quota::accounts_of(&slurm.association_limits(asker).unwrap_or_default());
    if accounts.is_empty() {
        accounts.extend(request.account.clone());
    }
    let associations = slurm.associations(&user);
    let association = associations
        .iter()
        .find(|it| accounts.first().is_some_and(|name| name.eq_ignore_ascii_case(&it.account)));
    let qos = request.qos.clone().or_else(|| default_qos(association?));
    let holders = quota::holders(slurm, asker, qos.as_deref());
    let overcommit = sbatch::last(settings, "overcommit").is_some();
    let need = Need {
        request: request.clone(),
        max_nodes,
        overcommit,
        accounts,
        qos: qos.into_iter().collect(),
        groups: if site.uid == 0 { vec![] } else { site.groups() },
    };
    let job = Job { slurm, settings, need, refusal };

    let mut problems = job.unknown_names(&partitions, &names, &associations, association);
    problems.extend(job.misfits(&own, &partitions));
    if own.len() == 1
        && slurm.setting("AccountingStorageEnforce").is_some_and(|kinds| kinds.contains("limits"))
    {
        problems.extend(job.over_quota(&holders));
    }
    let explained = problems.iter().any(|problem| problem.severity == Severity::Error);
    problems.extend(job.refused(explained));
    if problems.is_empty()
        && let Some(start) = start
    {
        let when = if start.since(Timestamp::now()) < Millis::minutes(1) {
            "at once".into()
        } else {
            format!("by {}", ahead(start))
        };
        notes.push(format!(
            "Slurm would accept the job in partition {names}, and estimates that it could start {when}."
        ));
    }
    Ok(problems)
}

fn default_qos(association: &Association) -> Option<String> {
    let only = association.qos.first().filter(|_| association.qos.len() == 1);
    association
        .default_qos
        .as_ref()
        .or(only)
        .or(association.qos.iter().find(|name| *name == "normal"))
        .cloned()
}

impl Job<'_> {
    /// The line of the option at fault, or of another that sets the same thing.
    fn line(&self, option: &str) -> Option<usize> {
        let kin: &[&str] = match option {
            "mem" => &["mem", "mem-per-cpu", "mem-per-gpu"],
            "cpus-per-task" | "ntasks" | "cpu" => &["cpus-per-task", "ntasks", "ntasks-per-node"],
            "gres" | "gpus" | "gres/gpu" => &["gres", "gpus", "gpus-per-node", "gpus-per-task"],
            "node" => &["nodes"],
            _ => &[option],
        };
        sbatch::last(self.settings, option)
            .or(self.settings.iter().rfind(|setting| kin.contains(&setting.name.as_str())))?
            .line
    }

    fn refused_for(&self, words: &str) -> bool {
        self.refusal.as_ref().is_some_and(|refusal| refusal.to_lowercase().contains(words))
    }

    fn unknown_names(
        &self,
        partitions: &[PartitionInfo],
        names: &str,
        all: &[Association],
        own: Option<&Association>,
    ) -> Vec<Problem> {
        let request = &self.need.request;
        let choose =
            |rule, message: String, wrong: &str, mut valid: Vec<String>, change: fn(String) -> Change| {
                valid.sort();
                valid.dedup();
                let nearest =
                    valid.iter().min_by_key(|name| strsim::damerau_levenshtein(name, wrong)).cloned();
                let fix = nearest.map(|name| {
                    change(name).for_script(&format!("You may use {}. For example", listed(&valid)), request)
                });
                Problem::error(rule, self.line(rule), message).advise(fix)
            };
        let mut problems = vec![];
        if let Some(name) = names
            .split(',')
            .find(|name| partitions.iter().all(|it| it.name != *name))
            .filter(|_| self.refusal.is_some())
        {
            let message = if name.is_empty() {
                "This cluster has no default partition, so the job must name one.".into()
            } else {
                format!("There is no partition {name}.")
            };
            let mut valid = self.need.alternatives(partitions);
            if valid.is_empty() {
                valid.extend(partitions.iter().filter(|it| !it.hidden).map(|it| it.name.clone()));
            }
            problems.push(choose("partition", message, name, valid, Change::Partition));
        }
        // Slurm stops at the first fault, so where it refuses the job the other names are looked up too.
        let enforced = |what| {
            self.refusal.is_some()
                && self.slurm.setting("AccountingStorageEnforce").is_some_and(|kinds| kinds.contains(what))
        };
        if let Some(name) = request.account.as_ref().filter(|_| own.is_none())
            && (self.refused_for("invalid account") || enforced("associations") && !all.is_empty())
        {
            let valid = all.iter().map(|it| it.account.clone()).collect();
            problems.push(choose(
                "account",
                format!("The account {name} does not exist, or you are not in it."),
                name,
                valid,
                Change::Account,
            ));
        }
        let valid: Vec<String> = all
            .iter()
            .filter(|it| own.is_none_or(|own| own.account == it.account))
            .flat_map(|it| it.qos.clone())
            .collect();
        if let Some(name) =
            request.qos.as_ref().filter(|name| !valid.iter().any(|own| own.eq_ignore_ascii_case(name)))
            && (self.refused_for("invalid qos") || enforced("qos") && !all.is_empty())
        {
            problems.push(choose(
                "qos",
                format!("The QOS {name} does not exist, or is not open to you."),
                name,
                valid,
                Change::Qos,
            ));
        }
        problems
    }

    fn misfits(&self, own: &[&PartitionInfo], all: &[PartitionInfo]) -> Vec<Problem> {
        let request = &self.need.request;
        let stands = |misfit: &Misfit| {
            let waived = |flag| self.need.qos.iter().any(|qos| self.slurm.qos_has_flag(qos, flag));
            match misfit.option {
                // Slurm is the judge of what its nodes can hold, but its test passes over a partition's rules.
                _ if misfit.hardware => self.refusal.is_some(),
                "time" => !waived("PartitionTimeLimit") && request.reservation.is_none(),
                "nodes" => !waived("PartitionMaxNodes") && !waived("PartitionMinNodes"),
                _ => true,
            }
        };
        let found: Vec<Vec<Misfit>> =
            own.iter().map(|it| self.need.misfits(it).into_iter().filter(stands).collect()).collect();
        let mut elsewhere = self.need.alternatives(all);
        elsewhere.retain(|name| own.iter().all(|it| it.name != *name));
        let elsewhere = fit::would_fit(&elsewhere).map(|(lead, change)| change.for_script(&lead, request));
        // With several partitions, one that fits is enough.
        if found.is_empty() || found.iter().any(Vec::is_empty) {
            let closed = own.first().filter(|_| own.iter().all(|it| it.state != "UP"));
            let closed = closed.map(|it| {
                Problem::warning(
                    "partition-closed",
                    self.line("partition"),
                    format!("Partition {} is closed ({}), so no new job starts there.", it.name, it.state),
                )
            });
            return closed.map(|problem| problem.advise(elsewhere)).into_iter().collect();
        }
        let outcome =
            if self.refusal.is_some() { "" } else { " sbatch would accept it, but it would never start." };
        let problems = found.iter().flatten().map(|misfit| {
            let line =
                self.line(misfit.option).or(self.line("partition").filter(|_| misfit.change.is_none()));
            let fix =
                misfit.change.as_ref().map(|change| change.for_script("If that is enough for it", request));
            Problem::error("partition-limit", line, format!("{}{outcome}", misfit.sentence)).advise(fix)
        });
        let mut problems: Vec<Problem> = problems.collect();
        if let Some(last) = problems.iter_mut().max_by_key(|problem| problem.line) {
            last.advice.push(elsewhere.unwrap_or(advice("No other partition fits it either.", [])));
            last.advice.extend(own.iter().map(|partition| advice(fit::limits(partition), [])));
        }
        problems
    }

    fn over_quota(&self, holders: &[Holder]) -> Vec<Problem> {
        let request = &self.need.request;
        let limits = quota::measure(
            holders,
            &least_resources(request),
            request.time_limit.filter(|&time| time != fit::NO_TIME_LIMIT),
        );
        // What is asked here is a lower bound, which cannot show that a job is too small, except in GPUs.
        let broken = limits
            .iter()
            .filter(|it| it.rules_out() && (it.limit.key != "MinTRESPJ" || it.limit.resource == "gres/gpu"));
        let broken = broken.filter(|it| !self.need.overcommit || it.limit.resource != "cpu");
        let problems = broken.map(|measured| {
            let timed = measured.limit.key.contains("Wall") || measured.limit.key.contains("Mins");
            let line = self.line(if timed { "time" } else { &measured.limit.resource });
            let fix = measured
                .change(measured.limit.allowed, request)
                .map(|change| change.for_script("To stay within the limit", request));
            Problem::error("quota", line, format!("{} It would never start.", measured.sentence()))
                .advise(fix)
        });
        problems.collect()
    }

    /// Slurm's own refusal, unless an error that was found says the same.
    fn refused(&self, explained: bool) -> Option<Problem> {
        let words = self.refusal.as_ref()?;
        let familiar = [
            "node configuration",
            "partition",
            "invalid account",
            "invalid qos",
            "invalid feature",
            "accounting/qos policy",
            "(gres)",
            "node count",
            "more processors",
            "time limit is invalid",
            "memory ",
        ];
        if explained && familiar.iter().any(|known| self.refused_for(known)) {
            return None;
        }
        let named = |setting: &&Setting| {
            words.split([' ', '\'', '"', '=']).any(|word| word.strip_prefix("--") == Some(&setting.name))
        };
        let line = self.settings.iter().rfind(named).and_then(|setting| setting.line);
        Some(
            match self.refused_for("not available now")
                || self.refused_for("down, drained")
                || self.refused_for("busy")
            {
                true => Problem::warning(
                    "refused",
                    line,
                    format!("Slurm cannot place the job at the moment: {words}."),
                ),
                false => Problem::error("refused", line, format!("Slurm would refuse the job: {words}.")),
            },
        )
    }
}

fn least_resources(request: &Request) -> Tres {
    let (nodes, cpus) = (u64::from(request.nodes.unwrap_or(1)), u64::from(request.cpus.unwrap_or(1)));
    let per_node = request
        .gres
        .iter()
        .flat_map(|gres| cluster::gpus(gres))
        .map(|(model, count)| (model, u64::from(count) * nodes));
    let per_job = request
        .gpus
        .iter()
        .flat_map(|gpus| cluster::gpus(&format!("gpu:{gpus}")))
        .map(|(model, count)| (model, count.into()));
    let gpus: Option<(String, u64)> = per_job.chain(per_node).next();
    let memory = request.memory.map(|memory| match memory {
        MemoryRequest::PerNode(size) => (size.0 >> 20).saturating_mul(nodes),
        MemoryRequest::PerCpu(size) => (size.0 >> 20).saturating_mul(cpus),
        MemoryRequest::PerGpu(size) => {
            (size.0 >> 20).saturating_mul(gpus.as_ref().map_or(1, |(_, count)| *count))
        }
    });
    let mut tres = Tres::from([("node".into(), nodes), ("cpu".into(), cpus)]);
    tres.extend(memory.map(|mib| ("mem".into(), mib)));
    tres.extend(
        gpus.into_iter()
            .flat_map(|(model, count)| [("gres/gpu".into(), count), (format!("gres/gpu:{model}"), count)]),
    );
    tres
}
