//! Claims and mail between agents, in one SQLite file per workspace. There is no daemon.
//!
//! The caller builds a [`CallerIdentity`] and creates a [`Bus`] for one command or request. Only registering, sending,
//! reading mail and claiming create a store.

mod agents;
mod claims;
mod database;

mod diagnostics;

mod hint;
mod identity;
mod inbox;
mod names;
mod registration;
mod send;
mod session_process;
mod time;
mod usage;
mod workspace;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

pub use agents::{Agent, AgentState};
pub use claims::{
    BlockedPaths, Claim, ClaimRequest, ClaimStatus, Lease, ReleaseMode, ReleaseRequest, ReleaseResult, SHARED_PATHS,
    canonicalize_claim_path,
};
pub use database::FORMAT_VERSION;
pub use hint::{Hint, HintFormatter};
pub use identity::{CallerIdentity, Session, SessionOverride};
pub use inbox::{Inbox, InboxMode, InboxRequest, Message};
pub use names::{Address, AgentName, ClaimKey, MessageBody, MessageId, MessageKind, Recipient, WorkspaceName};
pub use send::{SendRequest, SendResult};
pub use time::{BoundedDuration, LEASE_DURATION, UnixMillis};
pub use usage::WorktreeUsage;
pub use workspace::{Workspace, WorkspaceScope};

use self::database::Database;
use self::workspace::WorktreeId;
use crate::error::Result;
use crate::git::RepoPaths;
use crate::process::liveness::{Liveness, Process};
use crate::workspace::Environment;

/// One caller's handle to the bus. Stores are opened on first use.
pub struct Bus<'a> {
    environment: &'a Environment,
    identity: CallerIdentity,
    workspace: Workspace,
    session: OnceCell<Session>,
    process_chain: OnceCell<claims::ProcessChain>,
    /// One connection per database file, since several workspaces may share one.
    databases: RefCell<Vec<Rc<Database>>>,
}

/// One workspace's rows in an open store.
struct WorkspaceStore {
    database: Rc<Database>,
    workspace: Workspace,
    hint_formatter: HintFormatter,
    /// The liveness of each process that was checked. Thousands of claims may share a few processes and worktrees.
    liveness_cache: RefCell<HashMap<Process, Liveness>>,
    worktree_path_cache: RefCell<HashMap<String, Option<PathBuf>>>,
    path_folding: OnceCell<crate::git::PathFolding>,
}

impl<'a> Bus<'a> {
    pub fn new(environment: &'a Environment, identity: CallerIdentity) -> Result<Self> {
        let workspace = Workspace::from_environment(environment);
        let mut bus = Self {
            environment,
            identity,
            workspace,
            session: OnceCell::new(),
            process_chain: OnceCell::new(),
            databases: RefCell::default(),
        };
        if let Some(name) = &bus.identity.workspace {
            bus.workspace = bus.find_workspace(name)?.unwrap_or_else(|| Workspace::from_label(name.as_str()));
        }
        Ok(bus)
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn get_session(&self) -> &Session {
        self.session.get_or_init(|| {
            Session::from_identity(&self.identity, Process::find, crate::process::liveness::iter_ancestors())
        })
    }

    /// Opens the store of `workspace`. Returns `None` if the store does not exist.
    fn open_store(&self, workspace: &Workspace) -> Result<Option<WorkspaceStore>> {
        let Ok(path) = self.get_store_path(workspace) else { return Ok(None) };
        let cached_database = self.databases.borrow().iter().find(|database| database.path() == path).cloned();
        let database = match cached_database {
            Some(database) => database,
            None => {
                let Some(database) = Database::open(&path)?.map(Rc::new) else { return Ok(None) };
                self.databases.borrow_mut().push(database.clone());
                database
            }
        };
        Ok(Some(self.build_workspace_store(database, workspace)))
    }

    /// Opens the store of `workspace`, creating it if it is missing.
    fn open_or_create_store(&self, workspace: &Workspace) -> Result<WorkspaceStore> {
        loop {
            if let Some(store) = self.open_store(workspace)? {
                return Ok(store);
            }
            Database::create(
                &self.get_store_path(workspace)?,
                workspace.git_dir().filter(|_| self.identity.database_path.is_none()),
            )?;
        }
    }

    fn build_workspace_store(&self, database: Rc<Database>, workspace: &Workspace) -> WorkspaceStore {
        let workspace = match self.identity.database_path {
            Some(_) => workspace.clone().with_shared_database(),
            None => workspace.clone(),
        };
        WorkspaceStore {
            database,
            workspace,
            hint_formatter: self.identity.hint_formatter,
            liveness_cache: RefCell::default(),
            worktree_path_cache: RefCell::default(),
            path_folding: OnceCell::new(),
        }
    }

    /// Opens the stores in `scope`, sorted by workspace id. Skips workspaces without a store.
    fn open_stores(&self, scope: WorkspaceScope) -> Result<Vec<WorkspaceStore>> {
        let own_store = self.open_store(&self.workspace)?;
        let known_workspaces =
            if scope == WorkspaceScope::AllKnown { self.list_known_workspaces()? } else { Vec::new() };
        // Skip another workspace's store if it fails to open, so that the other stores are listed. `doctor` reports
        // the failure in that workspace.
        let other_workspaces = known_workspaces.iter().filter(|other| other.id() != self.workspace.id());
        let mut stores: Vec<WorkspaceStore> =
            other_workspaces.filter_map(|other| self.open_store(other).ok()?).chain(own_store).collect();
        stores.sort_by(|a, b| a.workspace.id().cmp(b.workspace.id()));
        Ok(stores)
    }

    /// Opens the stores that may contain rows for `checkout`: the store of its repository, and the store of the
    /// caller's workspace if that workspace is a label.
    fn open_checkout_stores(&self, checkout: &RepoPaths) -> Result<Vec<WorkspaceStore>> {
        let label = Some(&self.workspace).filter(|workspace| workspace.is_label());
        [&Workspace::from_repository(checkout)]
            .into_iter()
            .chain(label)
            .filter_map(|workspace| self.open_store(workspace).transpose())
            .collect()
    }

    fn format_hint(&self, hint: Hint) -> String {
        (self.identity.hint_formatter)(hint)
    }
}

impl WorkspaceStore {
    /// The value of the `workspace` column in this workspace's rows.
    fn get_row_key(&self) -> &str {
        self.workspace.get_row_key()
    }

    fn get_path_folding(&self) -> crate::git::PathFolding {
        *self.path_folding.get_or_init(|| self.workspace.read_path_folding())
    }

    fn format_address(&self, name: &str) -> String {
        format!("{name}@{}", self.workspace.id())
    }

    fn format_hint(&self, hint: Hint) -> String {
        (self.hint_formatter)(hint)
    }

    fn get_worktree_path(&self, id: &WorktreeId) -> Option<PathBuf> {
        self.worktree_path_cache
            .borrow_mut()
            .entry(id.0.clone())
            .or_insert_with(|| self.workspace.read_worktree_path(id))
            .clone()
    }

    /// Clears the cached process liveness and worktree paths, which may be stale.
    fn clear_caches(&self) {
        self.liveness_cache.take();
        self.worktree_path_cache.take();
    }

    fn get_session_liveness(&self, session: &Session) -> Liveness {
        session.process.as_ref().map_or(Liveness::Unknown, |process| self.get_process_liveness(process))
    }

    fn get_process_liveness(&self, process: &Process) -> Liveness {
        *self.liveness_cache.borrow_mut().entry(process.clone()).or_insert_with(|| process.check_liveness())
    }
}
