//! Metadata of a worktree that this program created. It is stored in the worktree's git dir and has the same lifetime.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::paths::is_inside_checkout;
use crate::document::replace_file;
use crate::error::{Error, Result};
use crate::git::{BranchName, ObjectId, Repo, RepoPaths, parse_object_id};

const METADATA_FILE: &str = "internos.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct WorktreeMetadata {
    /// The worktree's branch, if this program created that branch. `prune` deletes no other branch.
    pub created_branch: Option<BranchName>,
    /// The commit that a new branch started from.
    #[serde(rename = "start")]
    pub start_commit: Option<String>,
    /// A branch that already had its own commits when it was checked out, which its reflog may not show.
    #[serde(rename = "arrived_with_work")]
    pub branch_with_prior_work: Option<BranchName>,
    /// A branch that had landed before it was checked out, and its tip at that time. The commits up to that tip are not
    /// attributed to this worktree.
    #[serde(rename = "arrived_landed")]
    pub previous_landing: Option<(BranchName, String)>,
    /// The ignored files that were copied from the primary checkout.
    pub copies: Vec<PathBuf>,
    /// The full name of the branch that `start` was taken from.
    pub base_ref: Option<String>,
    /// The protected branch that `--base` named, which replaces the target for this worktree.
    pub destination: Option<BranchName>,
    /// The landings that `land` prepared for this worktree, oldest first.
    pub landings: Vec<LandingRecord>,
    /// The landings that `land` prepared for the branch `base_ref`, whose own metadata may have been deleted.
    pub base_landings: Vec<LandingRecord>,
}

/// How a branch's changes reached its destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MergeMethod {
    Merge,
    FastForward,
    Squash,
    /// Each commit was rebased or cherry-picked individually.
    Rebase,
}

impl MergeMethod {
    pub fn as_past_tense(self) -> &'static str {
        match self {
            Self::Merge => "merged",
            Self::FastForward => "fast-forwarded",
            Self::Squash => "squashed",
            Self::Rebase => "rebased or cherry-picked",
        }
    }
}

/// A prepared landing. It is written before `destination` is updated, and so is valid only while `destination` contains
/// `commit`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LandingRecord {
    #[serde(with = "hex_id")]
    pub tip: ObjectId,
    pub destination: BranchName,
    /// The tip of `destination` before the landing.
    #[serde(with = "hex_id")]
    #[serde(rename = "onto")]
    pub onto_commit: ObjectId,
    /// The tip of `destination` after the landing.
    #[serde(with = "hex_id")]
    pub commit: ObjectId,
    pub method: MergeMethod,
    /// The newest inherited commit that was excluded from the landing.
    #[serde(rename = "excluded")]
    pub excluded_tip: Option<String>,
}

impl LandingRecord {
    pub fn is_published(&self, repo: &Repo, destination_tip: ObjectId) -> Result<bool> {
        Ok(repo.has_object(self.commit)? && repo.is_ancestor(self.commit, destination_tip)?)
    }
}

/// Those of `landings` that `destination_tip` contains.
pub(super) fn list_published_landings<'a>(
    repo: &Repo,
    landings: impl IntoIterator<Item = &'a LandingRecord>,
    destination_tip: ObjectId,
) -> Result<Vec<&'a LandingRecord>> {
    let mut published_landings = Vec::new();
    for landing in landings {
        if landing.is_published(repo, destination_tip)? && repo.has_object(landing.tip)? {
            published_landings.push(landing);
        }
    }
    Ok(published_landings)
}

/// Stores an object id as a hexadecimal string.
pub(super) mod hex_id {
    use serde::{Deserialize, Deserializer, Serializer, de};

    use crate::git::{ObjectId, parse_object_id};

    pub fn serialize<S: Serializer>(id: &ObjectId, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(id)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectId, D::Error> {
        parse_object_id(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl WorktreeMetadata {
    /// Reads the metadata in `git_dir`. A missing or invalid file is read as empty, so removal is more conservative.
    pub fn read(git_dir: &Path) -> Self {
        let json = std::fs::read(git_dir.join(METADATA_FILE)).unwrap_or_default();
        let mut metadata: Self = serde_json::from_slice(&json).unwrap_or_default();
        metadata.copies.retain(|copy| is_inside_checkout(copy));
        metadata
    }

    pub fn write(&self, git_dir: &Path) -> Result<()> {
        replace_file(&git_dir.join(METADATA_FILE), &to_json(self)?, None)
    }

    /// Writes the metadata of a new worktree that is still locked. It is not synced, like the worktree's files: a sync
    /// would wait for the filesystem to journal all of them.
    pub fn write_initial_metadata(&self, git_dir: &Path) -> Result<()> {
        crate::document::write_cache_file(&git_dir.join(METADATA_FILE), to_json(self)?)
    }
}

/// The commit at which this program created the branch of `checkout`.
pub fn read_start_commit(checkout: &RepoPaths) -> Option<ObjectId> {
    parse_object_id(&WorktreeMetadata::read(&checkout.git_dir).start_commit?).ok()
}

pub(super) fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec_pretty(value).map_err(|cause| {
        Error::failed(format!("cannot serialize the worktree's metadata: {cause}"))
            .with_hint("move it to a path that is valid UTF-8")
    })
}
