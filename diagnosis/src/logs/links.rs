//! Which failure can be the reason for which other.

use super::hit::Hit;
use super::rules::Weight;
use super::weigh::is_survivable;
use crate::Cause::{self, *};

/// A message this close before a fatal-error banner is taken for its reason.
pub const JUST_BEFORE: usize = 3;

fn is_crash(cause: Cause) -> bool {
    matches!(cause, Segfault | IllegalInstruction | BusError | FloatingPoint)
}

/// What goes wrong when a script's set-up did not happen.
fn follows_from_set_up(cause: Cause) -> bool {
    matches!(
        cause,
        CommandNotFound
            | ModuleNotFound
            | PackageNotFound
            | SharedLibrary
            | MissingHeader
            | FileNotFound
            | ScriptSyntax
    )
}

/// Whether the `first` failure is the reason for the `second`. They are `close` when no work lies between.
pub fn explains(first: &Hit, second: &Hit, close: bool) -> bool {
    let (cause, effect) = (first.cause(), second.cause());
    let adjoining = first.place.is_within(JUST_BEFORE, Some(&second.place));
    if first.rule.site && !first.is_symptom() {
        return close || second.is_symptom() || follows_from_set_up(effect);
    }
    if second.rule.site && !second.is_symptom() {
        return false;
    }
    if is_survivable(first) {
        let sets_up = cause != CommandNotFound;
        return match effect {
            CommandNotFound | FileNotFound | ModuleNotFound => close || sets_up,
            _ if follows_from_set_up(effect) => sets_up,
            MpiLaunch | Communication => adjoining,
            ProgramError => {
                adjoining
                    && (second.rule.id != super::python::EXCEPTION
                        || second.found.group("type") == Some("SyntaxError"))
            }
            _ => false,
        };
    }
    match (first.is_symptom(), second.is_symptom()) {
        (true, true) => {
            close && closeness_to_fault(cause) >= closeness_to_fault(effect)
                || effect == Communication && is_crash(cause)
        }
        (true, false) if is_crash(cause) || cause == OutOfMemory => {
            close && matches!(effect, FileNotFound | ProgramError | Cancelled | MpiLaunch)
        }
        (true, false) => close && (effect == Cancelled || cause == Abort && effect == FileNotFound),
        // Nothing that a program prints makes the kernel kill it, or its processor lack an instruction.
        (false, true) if matches!(effect, OutOfMemory | IllegalInstruction) => {
            adjoining
                || close && !first.rule.is_vague()
                || close && second.rule.id != "shell.killed" && effect == OutOfMemory
        }
        (false, true) => close || effect == Communication,
        (false, false) if !close => {
            matches!(cause, DiskFull | DiskQuota)
                && matches!(effect, ProgramError | FileNotFound | Filesystem)
        }
        (false, false) => explains_message(first, second),
    }
}

/// Both are fatal messages, and no work lies between them.
fn explains_message(first: &Hit, second: &Hit) -> bool {
    let (cause, effect) = (first.cause(), second.cause());
    // Java and its kin print the innermost exception last.
    if second.line.message().starts_with("Caused by") && (first.rule.is_vague() || !second.rule.is_vague()) {
        return false;
    }
    match cause {
        _ if cause == effect => {
            let knows_more = first.rule.general && !second.rule.general && adjoins(first, second);
            !(knows_more || first.rule.is_vague() && second.rule.specific)
        }
        ProgramError | Unknown if first.rule.is_vague() => {
            matches!(effect, FileNotFound | Cancelled | MpiLaunch | Communication | Abort)
                && !super::python::are_chained(first, second)
        }
        // Code tries for a file or a package, and handles its absence, all the time.
        FileNotFound | PackageNotFound if super::python::are_chained(first, second) => {
            matches!(effect, ProgramError | FileNotFound)
        }
        FileNotFound | PackageNotFound => {
            !matches!(effect, OutOfMemory | GpuOutOfMemory | DiskFull | DiskQuota)
        }
        // These name the stage that failed, and a storage error says why.
        Container | MpiLaunch | Communication | Filesystem | GpuUnavailable => {
            !matches!(effect, DiskFull | DiskQuota | ResourceLimit | OutOfMemory | GpuOutOfMemory | GpuFault)
        }
        // Many programs cannot tell the two apart, and blame the disk.
        DiskFull => effect != DiskQuota,
        _ => true,
    }
}

fn adjoins(first: &Hit, second: &Hit) -> bool {
    first.place.rows_to(&second.place).is_some_and(|rows| rows <= first.extent.max(JUST_BEFORE))
}

/// A task's own crash comes before what its peers and its launcher made of it.
fn closeness_to_fault(cause: Cause) -> u8 {
    match cause {
        _ if is_crash(cause) => 2,
        OutOfMemory | Abort | Communication | GpuUnavailable => 1,
        _ => 0,
    }
}

/// Whether a message that is not fatal by itself is still the reason for a failure soon after.
pub fn hints_at(hint: &Hit, failure: &Hit) -> bool {
    let adjoining = || hint.place.is_within(JUST_BEFORE, Some(&failure.place));
    match (hint.cause(), failure.cause()) {
        (Network, PackageNotFound)
        | (DiskFull | DiskQuota, ProgramError | Filesystem | BusError | Communication | Abort) => true,
        (ResourceLimit | OutOfMemory | GpuOutOfMemory, Segfault | Abort | Communication | MpiLaunch) => {
            hint.rule.weight > Weight::Weak
        }
        (GpuUnavailable | GpuOutOfMemory, ProgramError) => hint.rule.weight > Weight::Weak && adjoining(),
        (_, Abort) => !hint.warning && adjoining(),
        (ModuleNotFound, effect) => follows_from_set_up(effect) && effect != ModuleNotFound,
        _ => false,
    }
}
