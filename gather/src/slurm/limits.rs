//! The limits of QOS and associations with their use, as the controller counts them.

use super::{Error, Session};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    /// As `scontrol show assoc_mgr` names it, such as `MaxTRESPU`.
    pub key: String,
    /// Such as `cpu`. Empty for a limit on jobs or time.
    pub resource: String,
    /// Sizes are in MiB, and times in minutes.
    pub allowed: u64,
    pub used: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Qos(String),
    /// The user's own share of this account.
    UserIn(String),
    Account(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub owner: Owner,
    pub limits: Vec<Limit>,
}

/// Whose job it is, and where it is to run.
#[derive(Clone, Copy, Debug)]
pub struct Asker<'a> {
    pub user: &'a str,
    pub uid: u32,
    /// `None` for the user's default.
    pub account: Option<&'a str>,
    pub partition: &'a str,
}

impl Session {
    /// `None` also where the controller keeps the QOS from this user.
    pub fn qos_limits(&self, name: &str, asker: Asker) -> Option<Holder> {
        let text =
            self.controller("scontrol", &["show", "assoc_mgr", "flags=qos", &format!("qos={name}")]).ok()?;
        qos(&text, name, asker)
    }

    /// The user's association, then the accounts above it.
    pub fn association_limits(&self, asker: Asker) -> Result<Vec<Holder>, Error> {
        let users = format!("users={}", asker.user);
        Ok(associations(&self.controller("scontrol", &["show", "assoc_mgr", "flags=assoc", &users])?, asker))
    }
}

/// `jobuser` of `jobuser(20001)`.
fn bare(name: &str) -> &str {
    name.split('(').next().unwrap_or(name)
}

/// The limits that are set among words such as `GrpJobs=4(1)`, `MaxWallPJ=30` and `GrpTRES=cpu=N(3),mem=9(0)`.
fn limits(text: &str) -> Vec<Limit> {
    let words = text.split_whitespace().filter_map(|word| word.split_once('='));
    let words = words.filter(|(key, _)| ["Grp", "Max", "MinTRES"].iter().any(|start| key.starts_with(start)));
    let items = words.flat_map(|(key, list)| list.split(',').map(move |item| (key, item)));
    let limits = items.filter_map(|(key, item)| {
        let (resource, amounts) = item.split_once('=').unwrap_or(("", item));
        let used = amounts.split(['(', ')']).nth(1).and_then(|used| used.parse::<f64>().ok());
        let allowed = bare(amounts).parse().ok()?;
        Some(Limit {
            key: key.into(),
            resource: resource.into(),
            allowed,
            used: used.map(|used| used as u64),
        })
    });
    limits.collect()
}

fn qos(text: &str, name: &str, asker: Asker) -> Option<Holder> {
    let record = text.split("\nQOS=").skip(1).find(|record| bare(record).eq_ignore_ascii_case(name))?;
    let (own, rest) = record.split_once("Account Limits").unwrap_or((record, ""));
    let (accounts, users) = rest.split_once("User Limits").unwrap_or((rest, ""));
    let mut found = limits(own);
    found.extend(share(accounts, |who| Some(who) == asker.account));
    found.extend(share(users, |who| bare(who) == asker.user || who.parse() == Ok(asker.uid)));
    Some(Holder { owner: Owner::Qos(name.into()), limits: found })
}

/// One account's or user's part of a QOS. The limits are the same for all, so another's part gives
/// them where the wanted one has none yet.
fn share(section: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<Limit> {
    let mut parts: Vec<(&str, Vec<Limit>)> = vec![];
    for line in section.lines().map(str::trim) {
        match parts.last_mut() {
            Some((_, found)) if line.contains('=') => found.extend(limits(line)),
            _ if line.is_empty() => {}
            _ => parts.push((line, vec![])),
        }
    }
    match parts.iter().find(|(who, _)| is_wanted(who)) {
        Some((_, own)) => own.clone(),
        None => parts
            .into_iter()
            .take(1)
            .flat_map(|(_, other)| other)
            .map(|limit| Limit { used: None, ..limit })
            .collect(),
    }
}

fn associations(text: &str, asker: Asker) -> Vec<Holder> {
    let records: Vec<(BTreeMap<&str, &str>, &str)> = (text.split("\nClusterName=").skip(1))
        .map(|record| (record.split_whitespace().filter_map(|word| word.split_once('=')).collect(), record))
        .collect();
    let field = |fields: &BTreeMap<&str, &str>, key| bare(fields.get(key).unwrap_or(&"")).to_string();
    let own = || records.iter().filter(|(fields, _)| field(fields, "UserName") == asker.user);
    let default = own()
        .find(|(fields, _)| field(fields, "DefAssoc") == "Yes")
        .map(|(fields, _)| field(fields, "Account"));
    let Some(mut account) = asker.account.map(str::to_lowercase).or(default) else { return vec![] };
    let within = |partition: &str| {
        own().find(|(fields, _)| {
            field(fields, "Account") == account && field(fields, "Partition") == partition
        })
    };
    let user = within(asker.partition).or_else(|| within(""));
    let mut holders: Vec<Holder> = user
        .iter()
        .map(|(_, text)| Holder { owner: Owner::UserIn(account.clone()), limits: limits(text) })
        .collect();
    let of_account = |account: &str| {
        records
            .iter()
            .find(|(fields, _)| field(fields, "Account") == account && field(fields, "UserName").is_empty())
    };
    while let Some((fields, text)) = of_account(&account).filter(|_| holders.len() <= records.len()) {
        holders.push(Holder { owner: Owner::Account(account), limits: limits(text) });
        account = field(fields, "ParentAccount");
    }
    holders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_share_of_a_qos_is_found_by_uid_or_by_name() {
        for me in ["20001", "ann(20001)"] {
            let text = format!(
                "QOS Records\n\nQOS=small(2)\n    GrpWall=N(0.00) MaxWallPJ=30\n    Account Limits\n        No Accounts\n    \
                 User Limits\n      7\n        MaxTRESPU=cpu=4(1)\n      {me}\n        MaxTRESPU=cpu=4(3),mem=N(600)\n"
            );
            let asker = Asker { user: "ann", uid: 20001, account: None, partition: "main" };
            let found = qos(&text, "small", asker).unwrap().limits;
            let found: Vec<_> = found.iter().map(|limit| (&*limit.key, limit.allowed, limit.used)).collect();
            assert_eq!(found, [("MaxWallPJ", 30, None), ("MaxTRESPU", 4, Some(3))]);
        }
    }
}
