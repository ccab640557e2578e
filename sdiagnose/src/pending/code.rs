//! Reads the reason codes for limits by their structure: whose limit, on what, and over what.

#[derive(Clone, Debug, PartialEq)]
pub struct Code {
    /// A QOS sets the limit, and not an account.
    pub of_qos: bool,
    /// The limit's name in `scontrol show assoc_mgr`. Empty where the code does not say which it is.
    pub key: String,
    /// How the names of the resources that it may be about begin.
    pub resource: &'static str,
    /// Such as `CPUs per user`.
    pub subject: String,
}

/// Slurm's words for a resource, how its own name begins, and ours. The longer word comes first.
const RESOURCES: [(&str, &str, &str); 11] = [
    ("Cpu", "cpu", "CPUs"),
    ("CPU", "cpu", "CPUs"),
    ("Memory", "mem", "memory"),
    ("Mem", "mem", "memory"),
    ("Node", "node", "nodes"),
    ("Energy", "energy", "energy"),
    ("GRES", "gres/", "GPUs or other generic resources"),
    ("License", "license/", "licences"),
    ("BB", "bb/", "burst buffer space"),
    ("Billing", "billing", "billing units"),
    ("Unknown", "", "some resource"),
];
const SCOPES: [(&str, &str, &str); 4] = [
    ("PerJob", "PJ", " per job"),
    ("PerNode", "PN", " per node"),
    ("PerUser", "PU", " per user"),
    ("PerAccount", "PA", " per account"),
];

/// `None` for a reason that is not about such a limit.
pub fn decode(reason: &str) -> Option<Code> {
    let of_qos = !reason.starts_with("Assoc");
    let named = ["QOS", "Association", "Assoc"].iter().find_map(|owner| reason.strip_prefix(owner));
    let rest = named.unwrap_or(reason).trim_end_matches("Limit").trim_end_matches("NotSatisfied");
    let code = |key: String, resource, subject: String| Some(Code { of_qos, key, resource, subject });
    if named.is_some() && ["Job", "Resource", "Time"].contains(&rest) {
        return code(
            String::new(),
            "",
            if rest == "Time" { "time".into() } else { format!("{}s", rest.to_lowercase()) },
        );
    }
    let (bound, rest) =
        ["Grp", "Max", "Min"].iter().find_map(|bound| Some((*bound, rest.strip_prefix(bound)?)))?;
    let scoped = SCOPES.iter().find_map(|(word, key, words)| Some((rest.strip_suffix(word)?, *key, *words)));
    // Without an owner, only the codes of a QOS's limits per user and per account are limits.
    if named.is_none() && !scoped.is_some_and(|(_, key, _)| ["PU", "PA"].contains(&key)) {
        return None;
    }
    let (rest, scope, per) = scoped.unwrap_or((rest, if bound == "Min" { "PJ" } else { "" }, ""));
    let plain = |what: &str, words: &str| code(format!("{bound}{what}{scope}"), "", format!("{words}{per}"));
    match rest {
        "Jobs" | "Job" => return plain("Jobs", "running jobs"),
        "SubmitJobs" | "SubmitJob" => return plain("SubmitJobs", "submitted jobs"),
        "Wall" | "WallDuration" => return plain("Wall", "time"),
        _ => {}
    }
    let (measure, resource, noun) = RESOURCES
        .iter()
        .find_map(|(word, resource, noun)| Some((rest.strip_prefix(word)?, *resource, *noun)))?;
    let (measure, times) = match measure {
        "" => ("", ""),
        "Minutes" => ("Mins", " × time"),
        "RunMinutes" | "RunMins" => ("RunMins", " × time"),
        _ => return None,
    };
    code(format!("{bound}TRES{measure}{scope}"), resource, format!("{noun}{times}{per}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shape_of_code_names_its_limit() {
        let shapes = [
            ("QOSGrpCpuLimit", true, "GrpTRES", "cpu"),
            ("AssocGrpCPURunMinutesLimit", false, "GrpTRESRunMins", "cpu"),
            ("AssocGrpBillingMinutes", false, "GrpTRESMins", "billing"),
            ("QOSGrpWallLimit", true, "GrpWall", ""),
            ("AssocGrpSubmitJobsLimit", false, "GrpSubmitJobs", ""),
            ("AssocMaxJobsLimit", false, "MaxJobs", ""),
            ("AssocMaxSubmitJobLimit", false, "MaxSubmitJobs", ""),
            ("QOSMaxSubmitJobPerUserLimit", true, "MaxSubmitJobsPU", ""),
            ("QOSMaxWallDurationPerJobLimit", true, "MaxWallPJ", ""),
            ("QOSMaxMemoryMinutesPerJob", true, "MaxTRESMinsPJ", "mem"),
            ("AssocMaxMemPerNode", false, "MaxTRESPN", "mem"),
            ("QOSMaxNodePerJobLimit", true, "MaxTRESPJ", "node"),
            ("QOSMaxGRESPerUser", true, "MaxTRESPU", "gres/"),
            ("QOSMinCpuNotSatisfied", true, "MinTRESPJ", "cpu"),
            ("QOSMinGRES", true, "MinTRESPJ", "gres/"),
            ("MaxJobsPerAccount", true, "MaxJobsPA", ""),
            ("MaxLicenseRunMinsPerUser", true, "MaxTRESRunMinsPU", "license/"),
            ("AssociationResourceLimit", false, "", ""),
        ];
        for (reason, of_qos, key, resource) in shapes {
            let code = decode(reason).expect(reason);
            assert_eq!((code.of_qos, code.key.as_str(), code.resource), (of_qos, key, resource), "{reason}");
        }
    }

    #[test]
    fn codes_that_only_look_like_limits_are_left_alone() {
        for reason in [
            "MaxMemPerLimit",
            "MaxPoweredUpNodes",
            "QOSNotAllowed",
            "QOSUsageThreshold",
            "TimeLimit",
            "QOSMaxNew",
        ] {
            assert_eq!(decode(reason), None, "{reason}");
        }
    }
}
