//! Read-only integrity check of the store.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{Access, access};

use super::Bus;
use super::agents::Agent;

use super::database::{Database, append_suffix, build_corruption_error, build_io_error, get_slot_dir};
use crate::error::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct StoreDiagnostics {
    pub path: Option<PathBuf>,
    /// The directory of the waiters' sockets.
    pub socket_dir: Option<PathBuf>,
    /// The size of the store, including the WAL. `None` if there is no store.
    pub size_bytes: Option<u64>,
    pub agents: Vec<Agent>,
    /// The error that makes the bus unusable, if any.
    pub error: Option<Error>,
}

impl Bus<'_> {
    pub fn diagnose_store(&self) -> StoreDiagnostics {
        let mut diagnostics = StoreDiagnostics::default();
        diagnostics.error = self.check_store(&mut diagnostics).err();
        diagnostics
    }

    fn check_store(&self, diagnostics: &mut StoreDiagnostics) -> Result<()> {
        let path = self.get_store_path(&self.workspace)?;
        let get_size = |path: &Path| path.metadata().ok().map(|metadata| metadata.len());
        diagnostics.size_bytes =
            get_size(&path).map(|bytes| bytes + get_size(&append_suffix(&path, "-wal")).unwrap_or(0));
        diagnostics.socket_dir = Some(get_slot_dir(&path));
        diagnostics.path = Some(path.clone());
        if let Some(database) = Database::open_read_only(&path)? {
            let integrity_errors =
                database.query_rows("PRAGMA integrity_check(3)", [], |row| row.get::<_, String>(0))?;
            if integrity_errors != ["ok"] {
                return Err(build_corruption_error(&path, &integrity_errors.join("; ").replace('\n', " ")));
            }
            let store = self.build_workspace_store(Rc::new(database), &self.workspace);
            store.list_claims()?;
            diagnostics.agents = self.describe_agents(&store, &store.list_agents()?)?;
        }
        let mut written_paths =
            path.ancestors().filter(|ancestor| ancestor.exists()).take(if path.exists() { 2 } else { 1 });
        written_paths
            .try_for_each(|ancestor| access(ancestor, Access::WRITE_OK))
            .map_err(|cause| build_io_error(&path, "write to", cause.into()))
    }
}
