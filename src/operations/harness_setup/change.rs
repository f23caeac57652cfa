//! A change to one settings file. All changes are planned first, so that an error in any file leaves all unchanged.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::editor::{Baseline, SettingsFormat, SettingsUpdate};
use super::user_state::BaselineFile;
use crate::document::paths::serialize_lossy;
use crate::document::{Dir, replace_file, retry_on_conflict};
use crate::error::{PathContext, Result};
use crate::workspace::layout::canonicalize_existing_prefix;

#[derive(Clone, Debug, Serialize)]
pub struct FileChange {
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    pub action: FileAction,
    #[serde(skip)]
    is_symlink: bool,
    #[serde(skip)]
    root: PathBuf,
    #[serde(skip)]
    update: SettingsUpdate,
    #[serde(skip)]
    baseline_file: Option<BaselineFile>,
    /// The file's text before and after the change. Both may contain the user's secrets.
    #[serde(skip)]
    texts: (String, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileAction {
    Create,
    Update,
    Delete,
}

impl FileChange {
    /// Plans the change to `path`, which is absolute or relative to `root`. Returns `None` if the file is up to date.
    pub(super) fn plan(
        root: &Path,
        path: &Path,
        update: SettingsUpdate,
        baseline_file: Option<BaselineFile>,
    ) -> Result<Option<Self>> {
        let mut change = Self {
            // The user-level files may be symlinks into a dotfiles repository.
            path: if path.is_absolute() { canonicalize_existing_prefix(path) } else { root.join(path) },
            action: FileAction::Update,
            is_symlink: root.join(path).is_symlink(),
            root: root.to_owned(),
            update,
            baseline_file,
            texts: Default::default(),
        };
        let (dir, name) = change.split_path()?;
        let old_text = dir.read(&name)?;
        let (new_text, _) = change.compute_new_text(old_text.as_deref())?;
        change.action = match (&old_text, &new_text) {
            _ if old_text == new_text => return Ok(None),
            (None, _) => FileAction::Create,
            (_, None) => FileAction::Delete,
            _ => FileAction::Update,
        };
        change.texts = (old_text.unwrap_or_default(), new_text.unwrap_or_default());
        Ok(Some(change))
    }

    pub fn format_diff(&self) -> String {
        crate::text::format_unified_diff(&self.texts.0, &self.texts.1, 0)
    }

    /// Applies the change. Rereads the file first, since the harness also writes to it.
    pub(super) fn apply(&self) -> Result<()> {
        retry_on_conflict(|| self.try_apply())
    }

    fn try_apply(&self) -> Result<()> {
        let (dir, name) = self.split_path()?;
        let lock = dir.lock()?;
        let current_text = dir.read(&name)?;
        let (new_text, baseline) = self.compute_new_text(current_text.as_deref())?;
        if let (Some(file), Some(baseline)) = (&self.baseline_file, &baseline) {
            file.write(baseline)?;
        }
        if let Some(text) = new_text {
            // A harness stores credentials in its user-level files.
            let is_private = self.action == FileAction::Create && !self.path.starts_with(&self.root);
            return if is_private {
                replace_file(&self.path, text.as_bytes(), Some(0o600))
            } else {
                lock.replace(&name, current_text.as_deref(), &text)
            };
        }
        fs::remove_file(&self.path).with_path("delete", &self.path)?;
        // Remove the directories that `setup` would have created, unless they are non-empty. A skill is in
        // `.HARNESS/skills/NAME`.
        let depth = if self.update.is_whole_file() { 3 } else { usize::from(dir.get_name().starts_with('.')) };
        let _ = dir.path().ancestors().take(depth).take_while(|dir| *dir != self.root).try_for_each(fs::remove_dir);
        Ok(())
    }

    /// Returns the updated text and the file's baseline.
    fn compute_new_text(&self, text: Option<&str>) -> Result<(Option<String>, Option<Baseline>)> {
        let add_path = |error: crate::error::Error| error.with_context(self.path.display());
        let baseline = self.find_baseline(text).map_err(add_path)?;
        let new_text = self.update.apply(text, baseline.as_ref()).map_err(add_path)?;
        // A symlink's target is emptied, since deleting it would leave the link dangling.
        let is_json = self.update.format != SettingsFormat::Toml && !self.update.is_whole_file();
        let empty_text = (self.is_symlink && text.is_some()).then_some(if is_json { "{}\n" } else { "" });
        Ok((new_text.or(empty_text.map(str::to_owned)), baseline))
    }

    fn find_baseline(&self, text: Option<&str>) -> Result<Option<Baseline>> {
        let Some(file) = &self.baseline_file else { return Ok(None) };
        Ok(match text {
            None => Some(Baseline::default()),
            Some(text) if self.update.new_entries.is_empty() || self.update.is_installed_in(text)? => file.read(),
            Some(text) => Some(self.update.capture_baseline(text)?),
        })
    }

    fn split_path(&self) -> Result<(Dir, String)> {
        let parent = self.path.parent().unwrap_or(&self.path);
        let dir = match parent.strip_prefix(&self.root) {
            Ok(relative_dir) => Dir::from_root(&self.root).resolve_child(relative_dir)?,
            Err(_) => Dir::from_root(parent),
        };
        Ok((dir, self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()))
    }
}
