//! The project overview. An unreadable part is reported, and the other parts are still shown.

mod alerts;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

pub use alerts::{Alert, ReadError};

use super::list;
use super::list::WorkstreamRow;
use super::{commit_check, worktrees};
use crate::bus::{Agent, Bus, CallerIdentity, Claim, ClaimStatus, WorkspaceScope};
use crate::diagnostic::Diagnostic;
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::git_hooks;
use crate::thread::{ThreadState, ThreadStore};
use crate::workspace::{CodeRepo, Environment, IN_TREE, Project, UnrelatedStateBranch, files};
use crate::worktree::overlap::Overlap;
use crate::worktree::{WorktreeManager, WorktreeScope, WorktreeStatus};

#[derive(Debug, Default, Serialize)]
pub struct Board {
    /// The project's name. `None` outside any project or repository.
    pub project: Option<String>,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    /// The alerts, in descending order of priority.
    #[serde(rename = "attention")]
    pub alerts: Vec<Diagnostic<Alert>>,
    pub workstreams: Vec<WorkstreamRow>,
    pub worktrees: Vec<BoardWorktree>,
    pub agents: Vec<Agent>,
    /// The active claims.
    pub claims: Vec<Claim>,
    pub overlaps: Vec<Overlap>,
    /// The size of the trash of removed worktrees.
    pub trash_bytes: u64,
    /// The errors of the parts that could not be read.
    #[serde(rename = "warnings")]
    pub read_errors: Vec<ReadError>,
    /// Whether the repository has no commit yet.
    #[serde(skip)]
    pub is_unborn: bool,
    /// The id of the workspace that the caller's bus commands use.
    #[serde(skip)]
    bus_workspace_id: String,
    /// The slugs of relay threads with a step for the user.
    #[serde(skip)]
    waiting_threads: Vec<String>,
    /// Workstream files that the pre-commit hook would refuse, with the workstream's name.
    #[serde(skip)]
    size_violations: Vec<(String, commit_check::SizeViolation)>,
    /// The source files of the board's rows that contain conflict markers, with the workstream's name.
    #[serde(skip)]
    conflicted_files: Vec<(String, &'static str)>,
    /// The repositories of the caller's project that have no internos pre-commit hook.
    #[serde(skip)]
    repos_without_hook: Vec<String>,
    /// The branch to which in-tree state should move, unless the user has chosen `internos.inTree`.
    #[serde(skip)]
    suggested_state_branch: Option<&'static str>,
    #[serde(skip)]
    unrelated_state: Option<UnrelatedStateBranch>,
    #[serde(skip)]
    has_old_copies: bool,
}

#[derive(Debug, Serialize)]
pub struct BoardWorktree {
    pub project: String,
    /// Whether the worktree is in the project's worktree directory. By default, `prune` covers only that directory.
    #[serde(rename = "parked")]
    pub is_managed: bool,
    #[serde(flatten)]
    pub status: WorktreeStatus,
}

impl BoardWorktree {
    pub fn belongs_to(&self, row: &WorkstreamRow) -> bool {
        self.project == row.project
            && self.status.workstream.as_ref().is_some_and(|name| name.as_str() == row.workstream)
    }
}

/// Returns the workstream's blockers, unless its STATUS has none or a value such as "none".
pub fn get_blockers(row: &WorkstreamRow) -> Option<&str> {
    const NO_BLOCKER_VALUES: &[&str] = &["", "none", "no", "nothing", "nil", "n/a", "na", "no blockers", "not blocked"];
    const QUALIFIERS: &[&str] = &["currently", "yet", "known", "so far", "for now", "right now", "at the moment"];
    let text = row.status.blockers.as_deref()?;
    let lowercase_text = text.to_lowercase();
    let words = lowercase_text.trim_matches(|c: char| !c.is_alphanumeric());
    let words = QUALIFIERS.iter().find_map(|qualifier| words.strip_suffix(qualifier)).unwrap_or(words);
    (!NO_BLOCKER_VALUES.contains(&words.trim_matches(|c: char| !c.is_alphanumeric()))).then_some(text)
}

impl Board {
    /// Reads the board of the caller's project or, in a workspace or container, of all the projects in it.
    pub fn read(environment: &Environment, identity: &CallerIdentity) -> Self {
        let own_project = environment.project.as_ref();
        let mut projects = match own_project {
            Some(_) if !environment.is_workspace_root() => Vec::new(),
            _ => list::select_projects(environment, list::ProjectScope::Nearest),
        };
        projects.extend(own_project.filter(|own_project| !projects.contains(own_project)).cloned());
        let listing = list::list_workstreams(&projects, list::WorkstreamFilter::Active);
        let mut board = Self {
            project: own_project.map(Project::get_name),
            path: own_project.map_or(environment.cwd.as_path(), Project::root).to_owned(),
            workstreams: listing.rows,
            is_unborn: environment
                .repo
                .as_ref()
                .is_some_and(|repo| repo.read_head().is_ok_and(|head| head.id.is_none())),
            ..Self::default()
        };
        listing.read_errors.into_iter().for_each(|error| board.record_error(Err(error)));
        let mut visited_sources = VisitedSources::default();
        let result = board.add_bus(environment, identity, &mut visited_sources);
        board.record_error(result);
        for project in &projects {
            let result = if own_project == Some(project) {
                board.add_project(environment, identity, &mut visited_sources)
            } else {
                Environment::from_dir(project.root())
                    .and_then(|environment| board.add_project(&environment, identity, &mut visited_sources))
            };
            board.record_error(result);
        }
        // Hooks are expected only after `init`, and a clone does not copy them.
        let repos = own_project
            .filter(|own_project| own_project.root().join(Project::FILE).exists())
            .and_then(|own_project| own_project.list_all_repos().ok());
        let lacks_hook =
            |code_repo: &CodeRepo| git_hooks::find_pre_commit_problem(&code_repo.repo.get_primary().into()).is_some();
        board.repos_without_hook =
            repos.into_iter().flatten().filter(lacks_hook).map(|code_repo| code_repo.name).collect();
        if !environment.load_settings().and_then(|settings| settings.get_bool(&IN_TREE)).unwrap_or(true) {
            board.suggested_state_branch = environment.suggest_state_branch().unwrap_or_default();
        }
        let result = environment.find_unrelated_state().map(|state| board.unrelated_state = state);
        board.record_error(result);
        board.has_old_copies = own_project.and_then(Project::find_old_copies).is_some();
        board.alerts = alerts::collect_alerts(&board);
        board
    }

    /// Records the error in `result`, unless it is a duplicate: several parts of the board may read the same file.
    fn record_error(&mut self, result: Result<()>) {
        let Err(error) = result else { return };
        let is_duplicate =
            |entry: &ReadError| matches!(entry, ReadError::Source(other) if other.message == error.message);
        if !self.read_errors.iter().any(is_duplicate) {
            self.read_errors.push(ReadError::Source(error));
        }
    }

    fn add_bus(
        &mut self,
        environment: &Environment,
        identity: &CallerIdentity,
        visited_sources: &mut VisitedSources,
    ) -> Result<()> {
        let bus = Bus::new(environment, identity.clone())?;
        if visited_sources.workspace_ids.is_empty() {
            self.bus_workspace_id = bus.workspace().id().to_owned();
        }
        if visited_sources.workspace_ids.insert(bus.workspace().id().to_owned()) {
            self.agents.extend(bus.list_agents(WorkspaceScope::Current)?);
            self.claims.extend(
                bus.list_claims(WorkspaceScope::Current)?.into_iter().filter(|claim| claim.status == ClaimStatus::Held),
            );
        }
        Ok(())
    }

    fn add_project(
        &mut self,
        environment: &Environment,
        identity: &CallerIdentity,
        visited_sources: &mut VisitedSources,
    ) -> Result<()> {
        let project = environment.get_project()?;
        for result in [self.add_threads(project), self.add_file_diagnostics(environment, project)] {
            self.record_error(result);
        }
        if project.list_all_repos()?.is_empty() {
            return Ok(());
        }
        let mut manager = WorktreeManager::from_environment(environment, None)?;
        manager.repos.retain(|code_repo| visited_sources.repos.insert(code_repo.repo.common_dir.clone()));
        let is_current_repo = |dir: &PathBuf| environment.repo.as_ref().is_some_and(|repo| repo.common_dir == *dir);
        for code_repo in &manager.repos {
            let result = match is_current_repo(&code_repo.repo.common_dir) {
                true => self.add_bus(environment, identity, visited_sources),
                false => Environment::from_dir(&code_repo.repo.get_top_dir())
                    .and_then(|environment| self.add_bus(&environment, identity, visited_sources)),
            };
            self.record_error(result);
        }
        self.trash_bytes += manager.refresh_trash_bytes();
        let statuses = worktrees::list_statuses(environment, &manager, WorktreeScope::All, identity.clone())?;
        let overlap_result = manager.compute_overlaps(&statuses);
        self.overlaps.extend(overlap_result.overlaps);
        self.read_errors.extend(overlap_result.warnings.into_iter().map(ReadError::Overlap));
        self.worktrees.extend(statuses.into_iter().map(|status| BoardWorktree {
            project: project.get_name(),
            is_managed: manager.worktree_dir.contains(&status.path),
            status,
        }));
        Ok(())
    }

    fn add_threads(&mut self, project: &Project) -> Result<()> {
        for thread in ThreadStore::from_project(project)?.list_threads()? {
            match thread.read_summary() {
                Ok(summary) => {
                    self.waiting_threads.extend((summary.state == ThreadState::Waiting).then_some(summary.slug))
                }
                Err(error) => self.record_error(Err(error)),
            }
        }
        Ok(())
    }

    fn add_file_diagnostics(&mut self, environment: &Environment, project: &Project) -> Result<()> {
        for workstream in project.list_workstreams()? {
            let violations = commit_check::check_live_files(environment, &workstream)?
                .into_iter()
                .filter(commit_check::SizeViolation::is_blocking);
            self.size_violations.extend(violations.map(|violation| (workstream.name.to_string(), violation)));
            let has_conflict = |file: &&str| workstream.find_conflicts(&[*file]).count() > 0;
            let conflicted_files = [files::BRIEF, files::STATUS].into_iter().filter(has_conflict);
            self.conflicted_files.extend(conflicted_files.map(|file| (workstream.name.to_string(), file)));
        }
        Ok(())
    }
}

/// The repositories and bus workspaces that were already read. Several projects may share a repository, and several
/// repositories may share a bus.
#[derive(Default)]
struct VisitedSources {
    repos: BTreeSet<PathBuf>,
    workspace_ids: BTreeSet<String>,
}
