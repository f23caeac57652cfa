//! Creates a submodule's repository from a local one. Objects are hard-linked, so that the new repository survives a
//! `git gc`, a move or the deletion of its source.
//!
//! `git clone` would make the source the remote, and its unpushed branches remote-tracking refs.

use std::fs;
use std::path::Path;

use super::links::write_links;
use crate::document::sharing::{self, TreeEntries};
use crate::document::{Dir, file_tree};
use crate::error::{PathContext, Result, ignore_not_found};
use crate::git::command::GitCommand;
use crate::git::{ByteSlice, ObjectId, Repo, RepoPaths, as_bytes};

/// The config sections that describe the source's own format, checkout and local branches.
const SKIPPED_SECTIONS: [&str; 4] = ["core", "extensions", "index", "branch"];

/// Whether `commit` can be checked out from the objects of `source`, without a fetch.
pub(super) fn has_all_objects(source: &Repo, commit: ObjectId) -> Result<bool> {
    let has_commit = source.has_object(commit)?;
    if !has_commit || !source.is_partial_clone()? {
        return Ok(has_commit);
    }
    let git = source.build_command().args(["rev-list", "--objects", "--missing=print", "--no-walk", "--quiet"]);
    Ok(git.arg(commit.to_string()).run()?.is_empty())
}

/// Creates the repository `git_dir` for the empty directory `work_dir`, with HEAD detached at `commit`.
pub(super) fn clone_submodule(source: &Repo, git_dir: &Path, work_dir: &Path, commit: ObjectId) -> Result<Repo> {
    Dir::from_root(git_dir.parent().unwrap_or(git_dir)).create()?;
    let git = GitCommand::in_dir(work_dir).args(["init", "--quiet", &format!("--object-format={}", commit.kind())]);
    git.arg("--separate-git-dir").arg(git_dir).run()?;
    write_links(git_dir, work_dir, work_dir)?;
    link_objects(source, git_dir)?;
    copy_config(source, git_dir)?;
    let repo = Repo::from(RepoPaths::new(git_dir.to_owned(), Some(work_dir.to_owned()))?);
    copy_refs(source, &repo, commit)?;
    sharing::share_tree(git_dir, TreeEntries::ReadableDirectories);
    Ok(repo)
}

fn link_objects(source: &Repo, git_dir: &Path) -> Result<()> {
    for name in ["objects", "lfs/objects"] {
        link_files(&source.common_dir.join(name), &git_dir.join(name))?;
    }
    let shallow_file = source.common_dir.join("shallow");
    ignore_not_found(fs::copy(&shallow_file, git_dir.join("shallow"))).with_path("copy", &shallow_file)?;
    let alternates = source.get_gix()?.objects.store_ref().alternate_db_paths()?;
    if alternates.is_empty() {
        return Ok(());
    }
    let lines: Vec<_> = alternates.iter().map(|path| as_bytes(path)).collect();
    let alternates_file = git_dir.join("objects/info/alternates");
    fs::write(&alternates_file, gix::bstr::join("\n", lines)).with_path("write", &alternates_file)
}

/// Links the files below `from`, except `info/`, whose files are mutable, and git's temporary files.
fn link_files(from: &Path, to: &Path) -> Result<()> {
    for (path, file_type) in file_tree::list_entries(from)? {
        let name = path.file_name().unwrap_or_default();
        if name == "info" || [&b"tmp_"[..], b".tmp"].iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix)) {
            continue;
        }
        let link = if file_type.is_dir() { link_files } else { file_tree::link_or_copy };
        link(&path, &to.join(name))?;
    }
    Ok(())
}

/// Copies the remotes, the URLs of nested submodules, filters and the user's other local settings.
fn copy_config(source: &Repo, git_dir: &Path) -> Result<()> {
    let config =
        gix::config::File::from_path_no_includes(source.common_dir.join("config"), gix::config::Source::Local)?;
    let path = git_dir.join("config");
    let mut text = fs::read(&path).with_path("read", &path)?;
    for section in config.sections() {
        if !SKIPPED_SECTIONS.iter().any(|name| section.header().name().eq_ignore_ascii_case(name.as_bytes())) {
            text.extend(section.to_bstring().trim_end());
            text.push(b'\n');
        }
    }
    fs::write(&path, text).with_path("write", &path)
}

/// Copies the remote-tracking refs and the tags, and detaches HEAD at `commit`.
fn copy_refs(source: &Repo, repo: &Repo, commit: ObjectId) -> Result<()> {
    let format = "--format=%(if)%(symref)%(then)%(refname) %(symref)%(else)create %(refname) %(objectname)%(end)";
    let stdout = source.build_command().args(["for-each-ref", format, "refs/remotes", "refs/tags"]).run()?;
    let (mut commands, symbolic_refs): (Vec<_>, Vec<_>) =
        stdout.lines_with_terminator().partition(|line| line.starts_with(b"create "));
    let head_command = format!("option no-deref\nupdate HEAD {commit}\n");
    commands.push(head_command.as_bytes());
    // The check for abandoned commits recognizes a fetched commit by the prefix of this message.
    let git = repo.build_command().args(["update-ref", "-m", "clone: from the primary checkout", "--stdin"]);
    git.with_input(commands.concat()).run()?;
    for line in symbolic_refs {
        let names = line.trim_suffix(b"\n").split_str(" ").map(crate::git::as_path);
        repo.build_command().arg("symbolic-ref").args(names).run()?;
    }
    Ok(())
}
