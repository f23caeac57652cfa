//! Compares a file's content with its index entry when the stat pass cannot prove it unchanged.

use std::fs;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use gix::index::entry::Mode;
use gix::index::{Entry, State};
use gix::objs::Kind;
use gix::worktree::stack::state::attributes::Source;

use crate::error::{PathContext, Result};
use crate::git::{Repo, as_bytes, as_path};

pub(super) struct ContentComparer<'a> {
    repo: &'a Repo,
    index: &'a State,
    /// The attributes and filter pipeline, which are loaded when the first file differs from its blob.
    conversions: Option<(gix::AttributeStack<'a>, gix::filter::Pipeline<'a>)>,
}

impl<'a> ContentComparer<'a> {
    pub fn new(repo: &'a Repo, index: &'a State) -> Self {
        Self { repo, index, conversions: None }
    }

    pub fn matches(&mut self, entry: &Entry, path: &Path) -> Result<bool> {
        let metadata = path.symlink_metadata().with_path("read", path)?;
        let hash_blob = |bytes: &[u8]| gix::objs::compute_hash(entry.id.kind(), Kind::Blob, bytes);
        let is_enabled = |key| Ok::<_, crate::error::Error>(self.repo.read_config_flag(key)? != Some(false));
        if entry.mode == Mode::COMMIT {
            return Ok(metadata.is_dir() && fs::read_dir(path).with_path("list", path)?.next().is_none());
        }
        if metadata.is_symlink() {
            return Ok(entry.mode == Mode::SYMLINK
                && hash_blob(as_bytes(&fs::read_link(path).with_path("read", path)?))? == entry.id);
        }
        let mode = if metadata.permissions().mode() & 0o100 == 0 { Mode::FILE } else { Mode::FILE_EXECUTABLE };
        let mode_setting = if entry.mode == Mode::SYMLINK { "core.symlinks" } else { "core.fileMode" };
        if !metadata.is_file() || (mode != entry.mode && is_enabled(mode_setting)?) {
            return Ok(false);
        }
        // A file that equals the stored blob is recoverable, regardless of any filter's output.
        let mut file = File::open(path).with_path("read", path)?;
        let raw_id = gix::objs::compute_stream_hash(
            entry.id.kind(),
            Kind::Blob,
            &mut file,
            metadata.len(),
            &mut gix::progress::Discard,
            || false,
        );
        if raw_id.is_ok_and(|raw_id| raw_id == entry.id) {
            return Ok(true);
        }
        self.matches_after_conversion(entry, path)
    }

    fn matches_after_conversion(&mut self, entry: &Entry, path: &Path) -> Result<bool> {
        let (relative_path, repo) = (as_path(entry.path(self.index)), self.repo.get_gix()?);
        if self.repo.has_attribute_tree()? {
            return Ok(self.repo.hash_file(relative_path)? == entry.id);
        }
        let (attributes, pipeline) = match &mut self.conversions {
            Some(conversions) => conversions,
            None => {
                let load_attributes = || repo.attributes_only(self.index, Source::WorktreeThenIdMapping);
                self.conversions
                    .insert((load_attributes()?, gix::filter::Pipeline::new(repo, load_attributes()?.detach())?))
            }
        };
        // Delegate to git, because filter programs depend on how git invokes them.
        let mut external_attributes = attributes.selected_attribute_matches(["filter", "working-tree-encoding"]);
        attributes.at_path(relative_path, Some(entry.mode))?.matching_attributes(&mut external_attributes);
        if external_attributes.iter_selected().any(|attribute| attribute.assignment.state.as_bstr().is_some()) {
            return Ok(self.repo.hash_file(relative_path)? == entry.id);
        }
        let mut converted_content =
            pipeline.convert_to_git(File::open(path).with_path("read", path)?, relative_path, self.index)?;
        if !converted_content.is_changed() {
            return Ok(false);
        }
        let mut bytes = Vec::new();
        converted_content.read_to_end(&mut bytes).with_path("convert", path)?;
        Ok(gix::objs::compute_hash(entry.id.kind(), Kind::Blob, &bytes)? == entry.id)
    }
}
