//! Stored claims: their ownership and their status.

mod acquire;
mod conflict;
mod enforce;
mod key;
mod release;
mod source_location;
mod subshells;
mod target;

use rusqlite::{Params, Row, params};
use serde::Serialize;

pub use acquire::{ClaimRequest, Lease};
pub use enforce::{BlockedPaths, SHARED_PATHS};
pub use release::{ReleaseMode, ReleaseRequest, ReleaseResult};
pub(super) use subshells::ProcessChain;
pub use target::canonicalize_claim_path;

use self::key::{CanonicalKey, KeyKind, iter_ancestor_stems};
use self::subshells::Subshells;
use super::agents::{NameSource, format_optional_path};
use super::identity::Session;
use super::names::MessageKind;
use super::send::NewMessage;
use super::time::UnixMillis;
use super::workspace::{WorkspaceScope, WorktreeId};
use super::{Bus, WorkspaceStore};
use crate::error::Result;
use crate::process::liveness::{Liveness, Process};

/// How a claim's owner is identified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OwnerKind {
    Name = 0,
    /// The claimant had no explicit name.
    Session = 1,
    /// The claim was acquired automatically before an edit. The session owns it, regardless of the active agent name.
    Automatic = 2,
}

#[derive(Clone, Debug)]
pub(super) struct ClaimRow {
    key: CanonicalKey,
    /// The claimant's explicit or generated name.
    pub agent: String,
    owner_kind: OwnerKind,
    pub session: Session,
    pub subagent: Option<String>,
    subshells: Subshells,
    pub worktree: WorktreeId,
    pub holder: Option<String>,
    pub lease_id: String,
    pub leased_at: UnixMillis,
    pub expires_at: UnixMillis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ClaimStatus {
    Gone,
    Expired,
    Held,
}

impl ClaimStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Gone => "gone",
            Self::Expired => "expired",
            Self::Held => "held",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Claim {
    pub workspace: String,
    pub key: String,
    pub owner_pid: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    pub status: ClaimStatus,
    pub leased_at: UnixMillis,
    pub expires_at: UnixMillis,
    /// The agent name under which the owner receives mail.
    pub owner: String,
    /// The worktree of the claim. Empty if that worktree has been removed.
    pub worktree: String,
    /// Whether the caller owns the claim, in any worktree.
    #[serde(rename = "mine")]
    pub is_own: bool,
}

/// The caller's identity for claim ownership checks.
pub(super) struct Claimant<'a> {
    bus: &'a Bus<'a>,
    /// The caller's agent name. `None` if the session has no name, or several ambiguous names.
    pub name: Option<String>,
}

impl Claimant<'_> {
    pub fn owns(&self, claim: &ClaimRow) -> bool {
        let identity = &self.bus.identity;
        if identity.name.is_none()
            && let Some(subshell) = claim.subshells.find_owner(Process::check_liveness)
        {
            return self.bus.is_in_subshell(subshell);
        }
        let is_same_session = claim.session.is_same_session(self.bus.get_session());
        // The environment does not always identify a subagent, so `None` is exact only if the harness reported it.
        let is_agent_known = identity.subagent.is_some() || identity.is_session_reported;
        let is_sibling = is_agent_known && claim.subagent.is_some() && claim.subagent != identity.subagent;
        let has_name = self.name.as_ref() == Some(&claim.agent);
        match (claim.owner_kind, identity.name.is_some()) {
            (OwnerKind::Automatic, _) => is_same_session && !is_sibling,
            (_, true) => has_name,
            _ if is_sibling => false,
            (OwnerKind::Session, false) => is_same_session,
            (OwnerKind::Name, false) => has_name || (identity.is_session_reported && is_same_session),
        }
    }

    /// Whether the caller owns `claim` and acquired it for `worktree`, so that `claim` is not a conflict in `worktree`.
    pub fn owns_in_worktree(&self, claim: &ClaimRow, worktree: &WorktreeId) -> bool {
        claim.worktree == *worktree && self.owns(claim)
    }
}

impl ClaimRow {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let owner_kind = match row.get(4)? {
            0 => OwnerKind::Name,
            1 => OwnerKind::Session,
            _ => OwnerKind::Automatic,
        };
        let subagent: Option<String> = row.get(8)?;
        let subshells = subagent.as_deref().and_then(Subshells::from_column);
        Ok(Self {
            key: CanonicalKey::new(row.get(1)?, row.get(0)?, KeyKind::parse(&row.get::<_, String>(2)?)),
            agent: row.get(3)?,
            owner_kind,
            session: Session::from_row(row, 5)?,
            subagent: subagent.filter(|_| subshells.is_none()),
            subshells: subshells.unwrap_or_default(),
            worktree: WorktreeId(row.get(9)?),
            holder: row.get(10)?,
            lease_id: row.get(11)?,
            leased_at: row.get(12)?,
            expires_at: row.get(13)?,
        })
    }
}

impl WorkspaceStore {
    /// Runs a query for claims. `source` is the SQL after `FROM`, with the workspace bound to `?1`.
    fn select_claims(&self, source: &str, values: impl Params) -> Result<Vec<ClaimRow>> {
        let columns = "stem, key, shape, agent, tenure, session, harness, process, subagent, worktree, holder, lease_id, leased_at, expires_at";
        let mut claims =
            self.database.query_rows(&format!("SELECT {columns} FROM {source}"), values, ClaimRow::from_row)?;
        if !claims.is_empty() && self.get_path_folding().ignores_case {
            claims.iter_mut().for_each(|claim| claim.key.ignore_case());
        }
        Ok(claims)
    }

    pub(super) fn list_claims(&self) -> Result<Vec<ClaimRow>> {
        let mut claims = self.select_claims("claims WHERE workspace = ?1", [self.get_row_key()])?;
        claims.sort_by(|a, b| a.key.text.cmp(&b.key.text));
        Ok(claims)
    }

    fn list_claims_at_stem(&self, stem: &str) -> Result<Vec<ClaimRow>> {
        // Reuse the range statement of `list_claims_in_range`, since preparing a statement costs more than running it.
        self.list_claims_in_range(stem, stem)
    }

    fn list_claims_in_range(&self, first_stem: &str, last_stem: &str) -> Result<Vec<ClaimRow>> {
        let collation = if self.get_path_folding().ignores_case { "NOCASE" } else { "BINARY" };
        self.select_claims(
            &format!("claims WHERE workspace = ?1 AND stem COLLATE {collation} BETWEEN ?2 AND ?3"),
            [self.get_row_key(), first_stem, last_stem],
        )
    }

    /// The claims at `path` and at each directory above it.
    fn list_ancestor_claims(&self, path: &str) -> Result<Vec<ClaimRow>> {
        Ok(iter_ancestor_stems(path).map(|stem| self.list_claims_at_stem(stem)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The claims that overlap `key`, regardless of status.
    fn list_overlapping_claims(&self, key: &CanonicalKey) -> Result<Vec<ClaimRow>> {
        let mut claims = self.list_ancestor_claims(&key.stem)?;
        let descendant_prefix = if key.stem.is_empty() { "\u{2}".to_owned() } else { format!("{}/", key.stem) };
        claims.extend(self.list_claims_in_range(
            &descendant_prefix,
            &format!("{}{}", if key.stem.is_empty() { "" } else { &descendant_prefix }, char::MAX),
        )?);
        if key.kind == KeyKind::Word {
            let source = "claims INDEXED BY words WHERE workspace = ?1 AND key = ?2 AND shape = 'word' AND stem != ?3";
            let mut word_claims = self.select_claims(source, [self.get_row_key(), &key.text, &key.stem])?;
            // If case is ignored, the lookups above have also found the other spellings of the stem.
            word_claims.retain(|word| {
                claims.iter().all(|claim| (&claim.key.stem, &claim.key.text) != (&word.key.stem, &word.key.text))
            });
            claims.extend(word_claims);
        }
        claims.retain(|claim| claim.key.overlaps(key));
        Ok(claims)
    }

    fn save_claim(&self, claim: &ClaimRow) -> Result<()> {
        let ClaimRow { key, agent, session, subagent, worktree, holder, lease_id, leased_at, expires_at, .. } = claim;
        let (kind, owner_kind, harness, process) =
            (key.kind.as_str(), claim.owner_kind as i64, session.harness.as_str(), session.serialize_process());
        if self.get_path_folding().ignores_case {
            // Not part of the format: lookups give the same result without it.
            let sql = "CREATE INDEX IF NOT EXISTS stems_nocase ON claims (workspace, stem COLLATE NOCASE)";
            self.database.execute(sql, [])?;
        }
        let sql = "REPLACE INTO claims VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let values = params![
            self.get_row_key(),
            key.stem,
            key.text,
            kind,
            agent,
            owner_kind,
            session.id,
            harness,
            process,
            subagent.clone().or_else(|| claim.subshells.to_column()),
            worktree.0,
            holder,
            lease_id,
            leased_at,
            expires_at
        ];
        self.database.execute(sql, values).map(drop)
    }

    fn delete_claim(&self, claim: &ClaimRow) -> Result<()> {
        let sql = "DELETE FROM claims WHERE workspace = ?1 AND stem = ?2 AND key = ?3";
        self.database.execute(sql, [self.get_row_key(), &claim.key.stem, &claim.key.text]).map(drop)
    }

    pub(super) fn get_claim_status(&self, claim: &ClaimRow) -> ClaimStatus {
        let is_worktree_removed =
            || claim.key.kind != KeyKind::Opaque && self.get_worktree_path(&claim.worktree).is_none();
        // A background subshell may outlive its session.
        let has_live_subshell = || claim.subshells.find_owner(|process| self.get_process_liveness(process)).is_some();
        if (self.get_session_liveness(&claim.session) == Liveness::Dead && !has_live_subshell())
            || is_worktree_removed()
        {
            ClaimStatus::Gone
        } else if claim.expires_at <= UnixMillis::now() {
            ClaimStatus::Expired
        } else {
            ClaimStatus::Held
        }
    }

    /// The name under which the owner of `claim` reads mail. An unnamed owner may have registered since claiming.
    fn resolve_owner_name(&self, claim: &ClaimRow) -> Result<String> {
        if claim.owner_kind != OwnerKind::Name
            && claim.subagent.is_none()
            && let [agent] = &self.resolve_session_agents(&claim.session, &claim.worktree)?[..]
            && agent.name_source == NameSource::Registered
        {
            return Ok(agent.name.clone());
        }
        Ok(claim.agent.clone())
    }

    /// Sends `body` as a note to the owner of `claim`.
    fn notify_owner(&self, claim: &ClaimRow, sender: &str, body: &str) -> Result<()> {
        let Some(owner) = self.find_agent(&self.resolve_owner_name(claim)?)? else { return Ok(()) };
        self.insert_message(owner.mailbox_id, &NewMessage { sender, kind: MessageKind::Note, body, parent: None })
            .map(drop)
    }

    pub(super) fn describe_claim(&self, claim: &ClaimRow, caller: &Claimant) -> Result<Claim> {
        Ok(Claim {
            workspace: self.workspace.id().to_owned(),
            key: claim.key.text.clone(),
            owner_pid: claim.session.get_pid(),
            holder: claim.holder.clone(),
            status: self.get_claim_status(claim),
            leased_at: claim.leased_at,
            expires_at: claim.expires_at,
            owner: self.resolve_owner_name(claim)?,
            worktree: format_optional_path(self.get_worktree_path(&claim.worktree)),
            is_own: caller.owns(claim),
        })
    }
}

impl Bus<'_> {
    /// The claims in `scope`, sorted by workspace and key.
    pub fn list_claims(&self, scope: WorkspaceScope) -> Result<Vec<Claim>> {
        let mut claims = Vec::new();
        for store in self.open_stores(scope)? {
            claims.extend(self.describe_claims(&store, |_| true)?);
        }
        Ok(claims)
    }

    pub(super) fn describe_claims(
        &self,
        store: &WorkspaceStore,
        predicate: impl Fn(&ClaimRow) -> bool,
    ) -> Result<Vec<Claim>> {
        store.database.with_read_transaction(|| {
            let caller = self.resolve_claimant(store, &self.get_current_worktree(&store.workspace))?;
            store
                .list_claims()?
                .iter()
                .filter(|claim| predicate(claim))
                .map(|claim| store.describe_claim(claim, &caller))
                .collect()
        })
    }

    /// Resolves the caller's identity in `worktree` without writing to the store.
    pub(super) fn resolve_claimant(&self, store: &WorkspaceStore, worktree: &WorktreeId) -> Result<Claimant<'_>> {
        let name = match &self.identity.name {
            Some(name) => Some(name.to_string()),
            None if self.identity.subagent.is_some() => self.identity.subagent.clone(),
            None => <[_; 1]>::try_from(store.resolve_session_agents(self.get_session(), worktree)?)
                .ok()
                .map(|[agent]| agent.name),
        };
        Ok(self.build_claimant(name))
    }

    fn build_claimant(&self, name: Option<String>) -> Claimant<'_> {
        Claimant { bus: self, name }
    }
}
