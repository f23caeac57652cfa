//! One trash entry: the format of its `entry.json`, and the paths and refs that belong to it.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::document::{Dir, remove_tree};
use crate::error::Result;
use crate::git::{self, BranchName, Repo, RepoPaths};
use crate::settings::ConfigEntries;
use crate::text::truncate_to_bytes;
use crate::worktree::declaration::WorktreeDeclaration;
use crate::worktree::metadata::to_json;
use crate::worktree::paths::{get_trash_dir, is_normalized_absolute_path};

pub(super) const ENTRY_FILE: &str = "entry.json";
pub(super) const FILES_DIR: &str = "files";
const FORMAT_VERSION: u32 = 1;
const BACKUP_REF_PREFIX: &str = "refs/internos/trash/";
/// The prefix of the backup refs that protect more objects than the tip of their restored worktree. These refs are
/// never listed, so this program never deletes them.
pub const RESTORED_REF_PREFIX: &str = "refs/internos/restored/";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrashEntry {
    format: u32,
    pub id: String,
    pub path: PathBuf,
    /// The repository's common dir at the time of removal, to detect that it has moved.
    pub common_dir: PathBuf,
    /// The name of the worktree's entry in git's registry; `None` for a worktree whose creation was not completed.
    pub git_name: Option<String>,
    #[serde(rename = "removed")]
    pub removed_at: Timestamp,
    pub branch: Option<BranchName>,
    pub head: Option<String>,
    pub deletes_branch: bool,
    pub branch_config: ConfigEntries,
    pub had_work: bool,
    /// Tracked files that the user had deleted.
    pub deleted_files: Vec<String>,
    #[serde(rename = "declared")]
    pub declarations: Vec<WorktreeDeclaration>,
    /// Whether `files/` contains the copied files. Release 0.1.0 deleted those that equaled their originals.
    #[serde(default)]
    pub keeps_copies: bool,
}

impl TrashEntry {
    /// Reads the entry in `dir`. Returns `None` if it is invalid or its id is not the name of `dir`.
    pub fn read(dir: &Path) -> Option<Self> {
        let entry: Self = serde_json::from_str(&Dir::from_root(dir).read(ENTRY_FILE).ok()??).ok()?;
        (entry.is_valid() && dir.ends_with(&entry.id)).then_some(entry)
    }

    /// Whether `format` is supported, and no name escapes its directory, ref namespace or config section.
    pub fn is_valid(&self) -> bool {
        let is_name = |name: &String| Path::new(name).file_name().is_some_and(|file_name| file_name == name.as_str());
        let section = self.branch.as_ref().map(|branch| format!("branch.{branch}"));
        self.format == FORMAT_VERSION
            && !self.id.is_empty()
            && self.id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            && self.git_name.iter().all(is_name)
            && is_normalized_absolute_path(&self.path)
            && self.branch.iter().all(|branch| branch.to_ref().parse::<BranchName>().is_ok())
            && self.head.iter().all(|head| git::parse_object_id(head).is_ok())
            && self.branch_config.iter().all(|(key, _)| {
                key.rsplit_once('.').is_some_and(|(key_section, _)| Some(key_section) == section.as_deref())
            })
    }

    pub fn new(repo: &RepoPaths, path: &Path) -> Self {
        let removed_at = Timestamp::now();
        // The id is also part of a ref name.
        let name =
            path.file_name().unwrap_or_default().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        Self {
            format: FORMAT_VERSION,
            id: format!(
                "{}-{}-{:04x}",
                truncate_to_bytes(&name, 100),
                removed_at.strftime("%Y%m%d-%H%M%S"),
                fastrand::u16(..)
            ),
            path: path.to_owned(),
            common_dir: repo.common_dir.clone(),
            git_name: None,
            removed_at,
            branch: None,
            head: None,
            deletes_branch: false,
            branch_config: ConfigEntries::new(),
            had_work: false,
            deleted_files: Vec::new(),
            declarations: Vec::new(),
            keeps_copies: true,
        }
    }

    pub fn get_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn get_dir(&self, repo: &RepoPaths) -> PathBuf {
        get_trash_dir(repo).path().join(&self.id)
    }

    /// The directory of the files that git cannot recreate.
    pub fn get_files_dir(&self, repo: &RepoPaths) -> PathBuf {
        self.get_dir(repo).join(FILES_DIR)
    }

    /// The directory that stores the worktree's complete git dir: index, reflog, config and submodules.
    pub fn get_git_dir(&self, repo: &RepoPaths) -> PathBuf {
        self.get_dir(repo).join("git")
    }

    /// The directory that stores the unpushed Git LFS objects, by object id.
    pub fn get_lfs_dir(&self, repo: &RepoPaths) -> PathBuf {
        self.get_dir(repo).join("lfs")
    }

    /// The staging path of the files: a hidden sibling of `path`, and so on the same filesystem.
    pub fn get_staging_path(&self, path: &Path) -> PathBuf {
        path.with_file_name(format!(".internos-{}", self.id))
    }

    pub fn get_backup_ref(&self) -> String {
        format!("{BACKUP_REF_PREFIX}{}", self.id)
    }

    pub fn save(&self, repo: &RepoPaths) -> Result<()> {
        Dir::from_root(self.get_dir(repo)).lock()?.write(ENTRY_FILE, to_json(self)?)
    }

    /// Deletes the entry's directory and backup ref.
    pub fn delete(&self, repo: &Repo) -> Result<()> {
        if let Some(backup_commit) = repo.resolve_ref(&self.get_backup_ref())? {
            repo.delete_ref(&self.get_backup_ref(), backup_commit)?;
        }
        // Delete the entry's directory last, so that an interrupted deletion can be repeated.
        [self.get_files_dir(repo), self.get_git_dir(repo), self.get_lfs_dir(repo), self.get_dir(repo)]
            .iter()
            .try_for_each(|dir| remove_tree(dir))
    }
}
