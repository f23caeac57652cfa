//! Ownership of a claim among the subshells of a plain shell, which share one session but run concurrently.

use crate::bus::identity::OwnerScope;
use crate::bus::{Bus, session_process};
use crate::process::liveness::{self, Liveness, Process};

/// Prefix of a `subagent` column value that lists subshells. Subagent names start with `sub-`.
const COLUMN_PREFIX: &str = "subshells ";

/// The subshells in which a claim was acquired, innermost first.
#[derive(Clone, Debug, Default)]
pub(super) struct Subshells(Vec<Process>);

impl Subshells {
    /// Returns `None` if `column` contains a subagent name.
    pub fn from_column(column: &str) -> Option<Self> {
        let processes = column.strip_prefix(COLUMN_PREFIX)?.split(' ');
        Some(Self(processes.filter_map(|process| process.parse().ok()).collect()))
    }

    pub fn to_column(&self) -> Option<String> {
        let processes: Vec<String> = self.0.iter().map(Process::to_string).collect();
        (!processes.is_empty()).then(|| format!("{COLUMN_PREFIX}{}", processes.join(" ")))
    }

    /// Keeps only the subshells that `other` also lists, so that the owner is the owner of `other` or its ancestor.
    pub fn retain_common(&mut self, other: &Self) {
        self.0.retain(|process| other.0.contains(process));
    }

    /// The innermost subshell that is still running. `None` means that the session owns the claim.
    pub fn find_owner(&self, get_liveness: impl Fn(&Process) -> Liveness) -> Option<&Process> {
        self.0.iter().find(|process| get_liveness(process) == Liveness::Alive)
    }
}

/// The processes from the caller up to its session's process.
#[derive(Debug, Default)]
pub struct ProcessChain {
    /// Includes the caller, the session's process and every process between them, because a subshell may `exec` its
    /// last command.
    processes: Vec<Process>,
    subshells: Subshells,
}

impl Bus<'_> {
    fn get_process_chain(&self) -> &ProcessChain {
        self.process_chain.get_or_init(|| {
            let (session, mut chain) = (self.get_session(), ProcessChain::default());
            if session.has_explicit_id() {
                return chain;
            }
            chain.processes.extend(Process::find(std::process::id()));
            for ancestor in liveness::iter_ancestors() {
                chain.processes.push(ancestor.process.clone());
                if session.process.as_ref() == Some(&ancestor.process) {
                    break;
                }
                if session_process::is_subshell(&ancestor) {
                    chain.subshells.0.push(ancestor.process);
                }
            }
            chain
        })
    }

    pub(super) fn is_in_subshell(&self, subshell: &Process) -> bool {
        self.get_process_chain().processes.contains(subshell)
    }

    /// The subshells to record in a new claim: none if a name or a harness identifies the owner.
    pub(super) fn list_claiming_subshells(&self) -> Subshells {
        let identity = &self.identity;
        if identity.name.is_some()
            || identity.owner_scope == OwnerScope::Session
            || !self.get_session().is_plain_shell()
        {
            return Subshells::default();
        }
        self.get_process_chain().subshells.clone()
    }
}
