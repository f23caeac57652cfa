//! The worktree operations that the front ends share, and the agents, claims and sessions that use each worktree.

use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::bus::{Bus, CallerIdentity, WorktreeUsage};
use crate::cards;
use crate::error::{Error, Result};
use crate::git::{Repo, RepoPaths};
use crate::operations::harness_setup;

use crate::workspace::{Environment, Workstream, WorkstreamName};
use crate::worktree::{
    CheckoutUsage, CreateProgress, CreateRequest, CreateResult, RecoveryOutcome, ScanDepth, UsageByCheckout,
    WorktreeManager, WorktreeScope, WorktreeStatus,
};

/// Opens the manager of the caller's project, or only of its repository `repo`, and recovers interrupted operations.
pub fn open_manager(
    environment: &Environment,
    repo: Option<&str>,
) -> Result<(WorktreeManager, Vec<Result<RecoveryOutcome>>)> {
    let manager = WorktreeManager::from_environment(environment, repo)?;
    let recovery_results = manager.recover_operations();
    Ok((manager, recovery_results))
}

/// As [`open_manager`] for all repositories, for callers that do not report recovery. An operation that cannot be
/// recovered keeps its journal, so the next worktree command reports it.
pub fn open_recovered_manager(environment: &Environment) -> Result<WorktreeManager> {
    Ok(open_manager(environment, None)?.0)
}

/// Returns the workstream that declares a new worktree: `name`, else the workstream that contains the working
/// directory.
pub fn select_workstream(environment: &Environment, name: Option<&WorkstreamName>) -> Result<Option<Workstream>> {
    match name {
        Some(name) => environment.get_project()?.get_workstream(name).map(Some),
        None => Ok(environment.find_enclosing_workstream()),
    }
}

/// Creates a worktree and installs the harness settings in it. `manager` must cover all repositories of the project.
/// `report_progress` is called before each slow step.
pub fn create_worktree(
    environment: &Environment,
    manager: &WorktreeManager,
    request: &CreateRequest,
    report_progress: &dyn Fn(CreateProgress),
) -> Result<CreateResult> {
    // The BRIEF is written last, so check first that the write is permitted.
    request.workstream.iter().try_for_each(|workstream| workstream.dir.acquire_write_permit().map(drop))?;
    let mut result = manager.create_worktree(environment, request, report_progress)?;
    if let Some(checkout) = Repo::discover(&result.path)? {
        checkout.share_worktree(&result.path);
        result.harness_settings_error = harness_setup::install_harness_settings(&checkout, &manager.repos).err();
    }
    Ok(result)
}

/// Computes the status of each worktree in `scope`, with a scan of its files.
pub fn list_statuses(
    environment: &Environment,
    manager: &WorktreeManager,
    scope: WorktreeScope,
    identity: CallerIdentity,
) -> Result<Vec<WorktreeStatus>> {
    let usage_provider = build_usage_provider(environment, identity, IgnoredUsage::None)?;
    manager.compute_statuses(scope, ScanDepth::Full, &usage_provider)
}

/// The agents that have finished with a checkout, and so do not count as using it.
pub enum IgnoredUsage {
    None,
    /// The agent that the caller acts as, but not the other agents of its session.
    Caller,
    CallerSession,
}

/// Returns a function that lists the live agents, their claims and the sessions with open tasks in each checkout. Each
/// call rereads the agents and claims.
pub fn build_usage_provider(
    environment: &Environment,
    identity: CallerIdentity,
    ignored_usage: IgnoredUsage,
) -> Result<impl Fn(&[RepoPaths]) -> Result<UsageByCheckout> + Sync + use<>> {
    // Without a home directory there are no cards.
    let cards = cards::CardStore::from_settings(environment.load_settings()?).ok();
    let sessions = LazyLock::new(move || cards.map(|cards| cards.list_open_sessions()).transpose());
    let environment = Mutex::new(Environment::from_dir(&environment.cwd)?);
    Ok(move |checkouts: &[RepoPaths]| {
        let environment = environment.lock().unwrap_or_else(PoisonError::into_inner);
        let bus = Bus::new(&environment, identity.clone())?;
        let caller = if matches!(ignored_usage, IgnoredUsage::Caller) { bus.find_unique_name()? } else { None };
        let is_ignored = |name: &str, is_own: bool| {
            caller.as_deref() == Some(name) || (is_own && matches!(ignored_usage, IgnoredUsage::CallerSession))
        };
        let sessions = sessions.as_ref().map_err(Error::clone)?.iter().flatten();
        let mut usage_by_checkout = UsageByCheckout::new();
        for (checkout, mut usage) in checkouts.iter().zip(bus.list_worktree_usage(checkouts)?) {
            usage.agents.retain(|agent| !is_ignored(&agent.name, agent.is_own));
            usage.claims.retain(|claim| !is_ignored(&claim.owner, claim.is_own));
            let is_inside = |dir: &Path| checkout.work_dir.as_ref().is_some_and(|root| dir.starts_with(root));
            let open_sessions = sessions.clone().filter(|(dir, _)| is_inside(dir)).flat_map(|(_, sessions)| sessions);
            let open_sessions = open_sessions.map(|session| CheckoutUsage::Session {
                id: session.id.clone(),
                open_task_count: session.open_task_count,
            });
            usage_by_checkout.insert(checkout.git_dir.clone(), convert_bus_usage(usage).chain(open_sessions).collect());
        }
        Ok(usage_by_checkout)
    })
}

fn convert_bus_usage(WorktreeUsage { agents, claims }: WorktreeUsage) -> impl Iterator<Item = CheckoutUsage> {
    let claims: Vec<_> = claims.into_iter().map(|claim| (claim.key, claim.owner)).collect();
    let agents = agents.into_iter().map(|agent| CheckoutUsage::Agent { name: agent.name });
    agents.chain((!claims.is_empty()).then_some(CheckoutUsage::Claims(claims)))
}
