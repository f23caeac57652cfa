//! Checks paths against claims before a commit or an edit, and renews claims on edited paths. Creates no store.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::acquire::AcquireMode;
use super::conflict::ClaimConflict;
use super::key::iter_ancestor_stems;
use super::target::ClaimBatch;
use super::{ClaimRow, ClaimStatus};

use crate::bus::time::{BACKGROUND_WRITE_INTERVAL, LEASE_DURATION, UnixMillis};
use crate::bus::{Bus, WorkspaceStore};
use crate::error::{Error, Result};

use crate::settings::SettingKey;
use crate::workspace::layout;

pub const SHARED_PATHS: SettingKey = SettingKey::new(
    "internos.sharedPaths",
    "*.lock package-lock.json npm-shrinkwrap.json pnpm-lock.yaml bun.lockb go.sum",
    "Globs of paths that any agent may commit or edit, even if another agent has claimed them. The key may be repeated.",
);

/// Above this path count, reading every claim is faster than a lookup per path.
const MAX_LOOKUPS: usize = 500;

/// Paths that are covered by other owners' active claims.
#[derive(Clone, Debug)]
pub struct BlockedPaths {
    pub paths: Vec<String>,
    /// The error that lists each conflict's holder, worktree and expiry, with hints on contacting the owner.
    pub error: Error,
}

impl Bus<'_> {
    /// Returns those of `paths`, relative to the root of the caller's checkout, that the caller may not change.
    pub fn find_blocked_paths(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Option<BlockedPaths>> {
        let stores = self.open_checkout_stores(self.environment.get_repo()?)?;
        if stores.is_empty() {
            return Ok(None);
        }
        let paths: Vec<String> =
            paths.into_iter().map(|path| String::from_utf8_lossy(path.as_ref()).into_owned()).collect();
        let mut conflicts = Vec::new();
        for store in &stores {
            conflicts.extend(store.database.with_read_transaction(|| self.find_path_conflicts(store, &paths))?);
        }
        if !conflicts.is_empty() {
            let shared_globs = self.environment.load_settings()?.get_globs(&SHARED_PATHS)?;
            conflicts.retain(|conflict| !is_shared_path(&shared_globs, &conflict.requested_key));
        }
        Ok(self.build_blocked_paths(&conflicts))
    }

    fn find_path_conflicts(&self, store: &WorkspaceStore, paths: &[String]) -> Result<Vec<ClaimConflict>> {
        let folding = store.get_path_folding();
        let mut claims = if paths.len() > MAX_LOOKUPS {
            store.list_claims()?
        } else {
            let paths: Vec<_> = paths.iter().map(|path| folding.precompose(path)).collect();
            let stems: BTreeSet<&str> = paths.iter().flat_map(|path| iter_ancestor_stems(path)).collect();
            stems.into_iter().map(|stem| store.list_claims_at_stem(stem)).collect::<Result<Vec<_>>>()?.concat()
        };
        if claims.is_empty() {
            return Ok(Vec::new());
        }
        let worktree = self.get_current_worktree(&store.workspace);
        let caller = self.resolve_claimant(store, &worktree)?;
        claims.retain(|claim| {
            !caller.owns_in_worktree(claim, &worktree) && store.get_claim_status(claim) == ClaimStatus::Held
        });
        let mut claims_by_stem: HashMap<Cow<str>, Vec<&ClaimRow>> = HashMap::new();
        claims.iter().for_each(|claim| claims_by_stem.entry(folding.fold(&claim.key.stem)).or_default().push(claim));
        // Every agent writes the project's files in home through this program. Only a claim on a workstream's files in
        // home itself indicates an edit in progress.
        let is_on_live_files =
            |claim: &ClaimRow| claim.worktree == worktree && claim.key.stem.split('/').any(|dir| dir == "workstreams");
        let checkout_root =
            self.environment.get_repo()?.require_work_dir().ok().filter(|_| self.identity.is_in_state_commit);
        let find_conflict = |path: &String| {
            // Check the path too: every descendant process of a state commit inherits the environment, and may
            // commit code.
            let is_state_commit =
                checkout_root.is_some_and(|checkout_root| layout::is_state_file(checkout_root, Path::new(path)));
            let folded_path = folding.fold(path);
            let mut ancestor_claims =
                iter_ancestor_stems(&folded_path).filter_map(|stem| claims_by_stem.get(stem)).flatten();
            let claim = ancestor_claims
                .find(|claim| claim.key.covers(&folded_path) && (!is_state_commit || is_on_live_files(claim)))?;
            Some(self.build_conflict(store, path, claim, &caller))
        };
        paths.iter().filter_map(find_conflict).collect()
    }

    fn build_blocked_paths(&self, conflicts: &[ClaimConflict]) -> Option<BlockedPaths> {
        let mut paths: Vec<String> = conflicts.iter().map(|conflict| conflict.requested_key.clone()).collect();
        paths.dedup();
        (!paths.is_empty()).then(|| BlockedPaths { paths, error: self.build_conflict_error(conflicts) })
    }

    /// Acquires or extends the caller's claim on `path` before an edit, or returns the conflict. Does not claim a
    /// shared path, a path outside git, or one in a workspace without a store.
    pub fn renew_claim(&self, path: &Path) -> Result<Option<BlockedPaths>> {
        let target = self.resolve_path_target(&self.environment.cwd.join(path))?;
        if target.key.stem.starts_with('/')
            || self.open_store(&target.workspace)?.is_none()
            || is_shared_path(&self.environment.load_settings()?.get_globs(&SHARED_PATHS)?, &target.key.stem)
        {
            return Ok(None);
        }
        let batch = ClaimBatch::new(vec![target], |target| self.open_or_create_store(&target.workspace))?;
        Ok(self
            .try_acquire_claims(&batch, None, LEASE_DURATION, AcquireMode::Automatic)?
            .err()
            .and_then(|conflicts| self.build_blocked_paths(&conflicts)))
    }

    /// Extends the caller's claims that cover `path` to `LEASE_DURATION` from now. Acquires no new claim.
    pub fn extend_claims(&self, path: &Path) -> Result<()> {
        let target = self.resolve_path_target(&self.environment.cwd.join(path))?;
        let Some(store) = self.open_store(&target.workspace)? else { return Ok(()) };
        let (expires_at, renewal_threshold) = (
            UnixMillis::now().saturating_add(LEASE_DURATION),
            UnixMillis::now().saturating_add(LEASE_DURATION - BACKGROUND_WRITE_INTERVAL),
        );
        let list_due_claims = || -> Result<Vec<ClaimRow>> {
            let mut claims = store.list_ancestor_claims(&target.key.stem)?;
            claims.retain(|claim| claim.expires_at < renewal_threshold && claim.key.covers(&target.key.stem));
            if !claims.is_empty() {
                let caller = self.resolve_claimant(&store, &target.worktree)?;
                // An expired claim still belongs to the caller, since another claimant would have deleted its row.
                claims.retain(|claim| {
                    caller.owns_in_worktree(claim, &target.worktree)
                        && store.get_claim_status(claim) != ClaimStatus::Gone
                });
            }
            Ok(claims)
        };
        if store.database.with_read_transaction(list_due_claims)?.is_empty() {
            return Ok(());
        }
        store.database.with_write_transaction(|| {
            list_due_claims()?.into_iter().try_for_each(|claim| store.save_claim(&ClaimRow { expires_at, ..claim }))
        })
    }
}

fn is_shared_path(shared_globs: &globset::GlobSet, path: &str) -> bool {
    iter_ancestor_stems(path).any(|stem| shared_globs.is_match(stem))
}
