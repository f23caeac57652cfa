//! Writes the files of an index into directories that already exist, on all cores.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use gix::filter::plumbing::pipeline::convert::to_worktree;
use gix::index::State;
use gix::index::entry::stat::Time;
use gix::index::entry::{Mode, Stat};
use gix::worktree::stack::state::attributes::Source;
use rayon::prelude::*;
use rustix::fs::{AtFlags, OFlags};

use super::conversion::{Conversion, list_conversions};
use super::pack_reader::PackReader;
use crate::error::{Error, PathContext, Result};
use crate::git::as_path;

pub(super) struct FileWriter<'a> {
    root: &'a Path,
    root_dir: File,
    index: &'a State,
    /// `core.symlinks`.
    creates_symlinks: bool,
}

/// Entries are identified by their positions in the index.
pub(super) struct WriteOutcome {
    pub stats: Vec<(usize, Stat)>,
    /// The files that git must write.
    pub delegated_positions: Vec<usize>,
}

impl<'a> FileWriter<'a> {
    pub fn new(root: &'a Path, index: &'a State, options: &gix::worktree::state::checkout::Options) -> Result<Self> {
        Ok(Self {
            root,
            root_dir: File::open(root).with_path("open", root)?,
            index,
            creates_symlinks: options.fs.symlink,
        })
    }

    /// Returns `None`, having written nothing, if git must write every file.
    pub fn write_files(&self, mut repo: gix::Repository) -> Result<Option<WriteOutcome>> {
        let entries = self.index.entries();
        let reader = PackReader::open(repo.objects.store_ref().path(), repo.object_hash())?;
        let find_chains = || reader.find_chains(entries.par_iter().map(|entry| entry.id));
        let exclusive_repo = &mut repo;
        let (conversions, mut chains) = rayon::join(move || list_conversions(exclusive_repo, self.index), find_chains);
        let Some(conversions) = conversions? else { return Ok(None) };
        let is_blob = |position: usize| entries[position].mode != Mode::COMMIT;
        chains.retain(|chain| is_blob(chain.position) && conversions[chain.position] == Conversion::None);
        let write_blob = |position, blob: Option<&[u8]>| blob.map(|blob| self.write_entry(position, blob)).transpose();
        let mut stats: Vec<_> = reader.read_blobs(chains, &write_blob)?.into_iter().flatten().collect();
        drop(reader);

        let mut is_written = vec![false; entries.len()];
        stats.iter().for_each(|(position, _)| is_written[*position] = true);
        let (delegated_positions, remaining_positions): (Vec<_>, Vec<_>) = (0..entries.len())
            .filter(|position| is_blob(*position) && !is_written[*position])
            .partition(|position| conversions[*position] == Conversion::Delegated);
        let chunk_size = remaining_positions.len().div_ceil(8 * rayon::current_num_threads()).max(32);
        let chunk_stats: Result<Vec<_>> = remaining_positions
            .par_chunks(chunk_size)
            .map_with(repo, |repo, positions| self.write_with_gix(repo, positions, &conversions))
            .collect();
        stats.extend(chunk_stats?.into_iter().flatten());
        Ok(Some(WriteOutcome { stats, delegated_positions }))
    }

    /// Writes the entries at `positions`, which need their line endings converted or are not in a pack.
    fn write_with_gix(
        &self,
        repo: &gix::Repository,
        positions: &[usize],
        conversions: &[Conversion],
    ) -> Result<Vec<(usize, Stat)>> {
        let mut pipeline =
            gix::filter::Pipeline::new(repo, repo.attributes_only(self.index, Source::IdMapping)?.detach())?;
        let write_file = |&position: &usize| {
            let entry = &self.index.entries()[position];
            let (blob, path) = (repo.find_blob(entry.id)?, entry.path(self.index));
            if conversions[position] == Conversion::None {
                return self.write_entry(position, &blob.data);
            }
            let converted_content = pipeline.convert_to_worktree(&blob.data, path, to_worktree::Options::default())?;
            let content =
                converted_content.as_bytes().ok_or_else(|| Error::failed(format!("{path} needs a filter program")))?;
            self.write_entry(position, content)
        };
        positions.iter().map(write_file).collect()
    }

    fn write_entry(&self, position: usize, content: &[u8]) -> Result<(usize, Stat)> {
        let entry = &self.index.entries()[position];
        let path = as_path(entry.path(self.index));
        match self.create_file(path, entry.mode, content) {
            Ok(stat) => Ok((position, to_index_stat(&stat))),
            Err(cause) => Err(Error::from_io("write", &self.root.join(path), cause)),
        }
    }

    /// Fails if `path` exists. As in git, `core.fileMode` has no effect on the permissions of a new file.
    fn create_file(&self, path: &Path, mode: Mode, content: &[u8]) -> io::Result<rustix::fs::Stat> {
        if mode == Mode::SYMLINK && self.creates_symlinks {
            rustix::fs::symlinkat(content, &self.root_dir, path)?;
            return Ok(rustix::fs::statat(&self.root_dir, path, AtFlags::SYMLINK_NOFOLLOW)?);
        }
        let permissions = rustix::fs::Mode::from_raw_mode(if mode == Mode::FILE_EXECUTABLE { 0o777 } else { 0o666 });
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(&self.root_dir, path, flags, permissions)?);
        file.write_all(content)?;
        let stat = rustix::fs::fstat(&file)?;
        // A network filesystem reports a failed write only when the file is closed.
        io_close::Close::close(file)?;
        Ok(stat)
    }
}

/// The index stores the low 32 bits of each field.
pub(super) fn to_index_stat(stat: &rustix::fs::Stat) -> Stat {
    Stat {
        mtime: Time { secs: stat.st_mtime as u32, nsecs: stat.st_mtime_nsec as u32 },
        ctime: Time { secs: stat.st_ctime as u32, nsecs: stat.st_ctime_nsec as u32 },
        dev: stat.st_dev as u32,
        ino: stat.st_ino as u32,
        uid: stat.st_uid,
        gid: stat.st_gid,
        size: stat.st_size as u32,
    }
}
