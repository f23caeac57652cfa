//! Diagnoses a workspace's setup. It changes nothing, and every finding has a hint.

mod problem;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

pub use self::problem::{SettingSource, SetupProblem, Topic};
use crate::bus::{Agent, Bus, SHARED_PATHS};
use crate::cards::WORK_DIR;
use crate::diagnostic::{Diagnostic, Reason};
use crate::error::Result;
use crate::git_hooks::{self, BinaryLookup};
use crate::knowledge::KNOWLEDGE_DIR;
use crate::operations::agent_hooks;
use crate::operations::check::STALE_DAYS;
use crate::operations::harness_setup::diagnose_setup;
use crate::settings::SettingKey;
use crate::workspace::{COMMIT_PREFIX, Environment, IN_TREE, REMOTE_TIMEOUT, STATE_BRANCH, WORKTREE_DIR, layout, size};
use crate::worktree::{DISPOSABLE_SETTING, LAND_METHOD, PROTECT_SETTING, SETUP_COMMAND, TARGET, WorktreeManager};

#[derive(Clone, Debug, Serialize)]
pub struct DoctorReport {
    /// Whether the bus is usable. There is no daemon, but scripts written for `intern` check the bus through this key.
    pub daemon_running: bool,
    /// The directory of the waiters' sockets.
    pub socket: String,
    pub workspace: String,
    pub cwd: String,
    pub harness: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub db_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub db_size_bytes: Option<u64>,
    pub agents: Vec<Agent>,
    /// A copy of `findings`, each serialized as one line of text.
    #[serde(serialize_with = "serialize_as_lines")]
    pub warnings: Vec<Diagnostic<SetupProblem>>,
    /// Why the bus cannot be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The process whose lifetime bounds the caller's names and claims; 0 if none is visible.
    pub pid: u32,
    pub layout: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The size of the trash of the project's repositories.
    pub trash_bytes: u64,
    pub findings: Vec<Diagnostic<SetupProblem>>,
}

/// The state of the program's installation, as detected by the front end.
#[derive(Clone, Copy, Debug)]
pub struct InstallationStatus {
    pub binary_lookup: BinaryLookup,
    /// `None` if `man` is not installed.
    pub has_man_page: Option<bool>,
}

pub fn diagnose_workspace(environment: &Environment, bus: &Bus, installation: InstallationStatus) -> DoctorReport {
    let (store_diagnostics, session) = (bus.diagnose_store(), bus.get_session());
    let mut findings: Vec<SetupProblem> =
        store_diagnostics.error.iter().map(|error| SetupProblem::Error(Topic::Store, error.clone())).collect();
    findings.extend(check_identity(bus));
    for (topic, result) in [
        (Topic::Layout, check_layout(environment)),
        (Topic::Settings, check_settings(environment)),
        (Topic::GitHooks, check_git_hooks(environment, installation)),
        (Topic::AgentHooks, check_agent_hooks(environment, bus)),
    ] {
        findings.extend(result.unwrap_or_else(|error| vec![SetupProblem::Error(topic, error)]));
    }
    let manager = WorktreeManager::from_environment(environment, None).ok();
    let failed_deletions = manager.iter().flat_map(|manager| manager.list_failed_deletions().unwrap_or_default());
    findings.extend(failed_deletions.map(|entry_id| SetupProblem::DeletionInterrupted { entry_id }));
    findings.extend(match installation.has_man_page {
        Some(true) => None,
        Some(false) => Some(SetupProblem::ManPageMissing),
        None => Some(SetupProblem::ManNotInstalled),
    });
    let findings: Vec<_> = findings.into_iter().map(Diagnostic::new).collect();
    let format_path = |path: PathBuf| path.to_string_lossy().into_owned();
    DoctorReport {
        daemon_running: store_diagnostics.error.is_none(),
        socket: store_diagnostics.socket_dir.map(format_path).unwrap_or_default(),
        workspace: bus.workspace().id().to_owned(),
        cwd: format_path(environment.cwd.clone()),
        harness: session.harness.as_str(),
        session_id: session.has_explicit_id().then(|| session.id.clone()),
        db_path: store_diagnostics.path.map(format_path),
        db_size_bytes: store_diagnostics.size_bytes,
        agents: store_diagnostics.agents,
        warnings: findings.clone(),
        error: store_diagnostics.error.map(|error| error.message),
        pid: session.get_pid(),
        layout: get_layout_name(environment),
        project: environment.project.as_ref().map(|project| format_path(project.root().to_owned())),
        trash_bytes: manager.map_or(0, |manager| manager.read_trash_bytes()),
        findings,
    }
}

fn serialize_as_lines<S: serde::Serializer>(
    findings: &[Diagnostic<SetupProblem>],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(findings.iter().map(Diagnostic::to_single_line))
}

fn check_identity(bus: &Bus) -> Vec<SetupProblem> {
    let (session, mut findings) = (bus.get_session(), Vec::new());
    if !session.has_explicit_id() {
        findings.push(SetupProblem::NoSessionId(session.harness));
    }
    if session.process.is_none() {
        findings.push(SetupProblem::NoSessionProcess);
    }
    findings
}

fn get_layout_name(environment: &Environment) -> &'static str {
    match &environment.project {
        Some(project) if project.find_workspace().is_some() => "project in a workspace",
        Some(project) if project.list_code_repos().is_ok_and(|repos| !repos.is_empty()) => "project with code repos",
        _ if layout::is_workspace(&environment.cwd_in_home) => "workspace",
        Some(project) if project.has_marker() => "project",
        Some(_) => "repository",
        None if !layout::list_workspaces(&environment.cwd).is_empty() => "container",
        None => "directory",
    }
}

fn check_layout(environment: &Environment) -> Result<Vec<SetupProblem>> {
    environment.load_settings()?;
    let Some(project) = &environment.project else {
        return Ok(vec![SetupProblem::NoProject]);
    };
    environment.resolve_worktree_dir()?;
    let mut findings = Vec::from_iter(
        environment.suggest_state_branch()?.map(|suggested_branch| SetupProblem::InTreeState { suggested_branch }),
    );
    findings.extend(
        project.find_old_copies().map(|copies| SetupProblem::OldCopies { copies, home: project.root().to_owned() }),
    );
    findings.extend(environment.find_unrelated_state()?.map(SetupProblem::UnrelatedState));
    for code_repo in project.list_all_repos()? {
        for missing_worktree in code_repo
            .repo
            .list_linked_worktrees()?
            .into_iter()
            .filter(|worktree| !worktree.is_present() && !worktree.is_state_home())
        {
            findings.push(SetupProblem::MissingWorktree(missing_worktree));
        }
    }
    Ok(findings)
}

/// Reports the settings that have no effect or an invalid value.
fn check_settings(environment: &Environment) -> Result<Vec<SetupProblem>> {
    // `check_layout` reports unreadable settings files.
    let Ok(settings) = environment.load_settings() else { return Ok(Vec::new()) };
    let mut findings = Vec::new();
    for (entries, source) in
        [(&settings.user_entries, SettingSource::GitConfig), (&settings.team_entries, SettingSource::TeamFile)]
    {
        for name in entries.iter().map(|(name, _)| name).collect::<BTreeSet<_>>() {
            match list_setting_keys().find(|key| key.name.eq_ignore_ascii_case(name)) {
                Some(key) if source == SettingSource::TeamFile && key.is_user_only => {
                    findings.push(SetupProblem::UserOnlySetting(key.name))
                }
                Some(_) => {}
                None => findings.push(SetupProblem::UnknownSetting { name: name.clone(), source }),
            }
        }
    }
    let errors = [settings.get_globs(&SHARED_PATHS).err(), size::SizeLimits::from_settings(settings).err()];
    findings.extend(errors.into_iter().flatten().map(|error| SetupProblem::Error(Topic::Settings, error)));
    Ok(findings)
}

fn list_setting_keys() -> impl Iterator<Item = &'static SettingKey> {
    const OTHER_KEYS: [&SettingKey; 15] = [
        &SHARED_PATHS,
        &WORKTREE_DIR,
        &STATE_BRANCH,
        &COMMIT_PREFIX,
        &IN_TREE,
        &REMOTE_TIMEOUT,
        &WORK_DIR,
        &KNOWLEDGE_DIR,
        &STALE_DAYS,
        &agent_hooks::CLAIM_ON_EDIT,
        &DISPOSABLE_SETTING,
        &PROTECT_SETTING,
        &LAND_METHOD,
        &SETUP_COMMAND,
        &TARGET,
    ];
    size::KEYS.into_iter().chain(OTHER_KEYS)
}

fn check_agent_hooks(environment: &Environment, bus: &Bus) -> Result<Vec<SetupProblem>> {
    let failures = agent_hooks::read_failures(environment, bus)?.into_iter().map(SetupProblem::AgentHookFailed);
    let outdated_setups = environment.project.as_ref().map(diagnose_setup).transpose()?.unwrap_or_default();
    Ok(failures.chain(outdated_setups.into_iter().map(SetupProblem::OutdatedSetup)).collect())
}

/// One finding for each checkout and hint.
fn check_git_hooks(environment: &Environment, installation: InstallationStatus) -> Result<Vec<SetupProblem>> {
    let mut findings = Vec::new();
    for code_repo in
        environment.project.as_ref().map(|project| project.list_all_repos()).transpose()?.unwrap_or_default()
    {
        for checkout in git_hooks::list_hook_statuses(&code_repo.repo, installation.binary_lookup)? {
            let mut problems: Vec<_> =
                checkout.hooks.into_iter().filter_map(|hook| Some(hook.problem?.reason)).collect();
            problems.dedup();
            for group in problems.chunk_by(|a, b| a.format_hint("") == b.format_hint("")) {
                findings.push(SetupProblem::InactiveHooks {
                    checkout: checkout.checkout.clone(),
                    problems: group.to_vec(),
                });
            }
        }
    }
    Ok(findings)
}
