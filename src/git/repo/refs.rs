//! Refs. gix reads them, except in a reftable repository. Git writes them, so that git's hooks and locks apply.

use gix::bstr::ByteSlice;

use super::Repo;
use crate::error::{PathContext, Result};
use crate::git::{BranchName, ObjectId, parse_object_id};

#[derive(Clone, Debug)]
pub struct ReflogEntry {
    pub id: ObjectId,
    pub message: String,
}

impl Repo {
    pub(in crate::git) fn uses_reftable(&self) -> bool {
        self.common_dir.join("reftable").is_dir()
    }

    /// The object id of the ref named exactly `full_name`.
    pub fn resolve_ref(&self, full_name: &str) -> Result<Option<ObjectId>> {
        if self.uses_reftable() {
            return Ok(self.list_refs(full_name)?.into_iter().find(|(name, _)| name == full_name).map(|(_, id)| id));
        }
        match self.find_exact_ref(full_name)? {
            Some(mut reference) => Ok(Some(reference.follow_to_object()?.detach())),
            None => Ok(None),
        }
    }

    fn find_exact_ref(&self, full_name: &str) -> Result<Option<gix::Reference<'_>>> {
        Ok(self.get_gix()?.try_find_reference(full_name)?.filter(|reference| reference.name().as_bstr() == full_name))
    }

    pub fn read_symbolic_ref(&self, full_name: &str) -> Result<Option<String>> {
        if self.uses_reftable() {
            return self.build_command().args(["symbolic-ref", "--quiet", full_name]).read_optional_stdout();
        }
        Ok(self
            .find_exact_ref(full_name)?
            .and_then(|reference| Some(reference.target().try_name()?.as_bstr().to_string())))
    }

    /// Full names and ids of the refs under `prefix`, which ends in a slash.
    pub fn list_refs(&self, prefix: &str) -> Result<Vec<(String, ObjectId)>> {
        if self.uses_reftable() {
            let stdout = self
                .build_command()
                .args(["for-each-ref", "--format=%(objectname) %(refname)", prefix])
                .read_stdout()?;
            let pairs = stdout.lines().filter_map(|line| line.split_once(' '));
            return pairs.map(|(id, name)| Ok((name.to_owned(), parse_object_id(id)?))).collect();
        }
        let mut refs = Vec::new();
        for reference in self.get_gix()?.references()?.prefixed(prefix)? {
            let reference = reference?;
            refs.extend(reference.try_id().map(|id| (reference.name().as_bstr().to_string(), id.detach())));
        }
        Ok(refs)
    }

    /// Resolves the user-supplied `revision` to a commit.
    pub fn resolve_commit(&self, revision: &str) -> Result<Option<ObjectId>> {
        let command = self.build_command().args(["rev-parse", "--quiet", "--verify", "--end-of-options"]);
        command.arg(format!("{revision}^{{commit}}")).read_optional_stdout()?.map(|id| parse_object_id(&id)).transpose()
    }

    /// The reflog of `name`, which is `HEAD` or a full ref name, oldest entry first.
    pub fn read_reflog(&self, name: &str) -> Result<Vec<ReflogEntry>> {
        let build_entry =
            |id: &str, message: &str| Ok(ReflogEntry { id: parse_object_id(id)?, message: message.to_owned() });
        if self.uses_reftable() {
            if self.build_command().args(["reflog", "exists", name]).read_optional_stdout()?.is_none() {
                return Ok(Vec::new());
            }
            let log = self
                .build_command()
                .args(["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", name, "--"])
                .read_stdout()?;
            return log
                .lines()
                .rev()
                .filter_map(|line| line.split_once(' '))
                .map(|(id, message)| build_entry(id, message))
                .collect();
        }
        let path = if name == "HEAD" { &self.git_dir } else { &self.common_dir }.join("logs").join(name);
        let log = if path.is_file() { std::fs::read(&path).with_path("read", &path)? } else { Vec::new() };
        // Skip malformed lines, as git does.
        let lines = gix::refs::file::log::iter::forward(&log).flatten();
        lines.map(|line| build_entry(&line.new_oid.to_str_lossy(), &line.message.to_str_lossy())).collect()
    }

    /// The present name of the branch that `git branch -m` renamed from `old_name`. `None` if `old_name` exists.
    pub fn find_renamed_branch(&self, old_name: &BranchName) -> Result<Option<BranchName>> {
        if self.resolve_ref(&old_name.to_ref())?.is_some() {
            return Ok(None);
        }
        let mut matches = Vec::new();
        for (name, tip) in self.list_refs("refs/heads/")? {
            let reflog = self.read_reflog(&name)?;
            let renames: Vec<_> = reflog
                .iter()
                .filter_map(|entry| entry.message.strip_prefix("Branch: renamed ")?.split_once(" to "))
                .collect();
            // `git branch -c` copies the reflog too.
            let is_copy = renames.last().is_some_and(|(_, new_name)| *new_name != name);
            if !is_copy && renames.iter().any(|(source, _)| *source == old_name.to_ref()) {
                matches.push((self.read_commit_time(tip)?, name));
            }
        }
        // A name may have been reused and renamed several times.
        Ok(matches.into_iter().max().and_then(|(_, name)| BranchName::from_ref(&name)))
    }

    /// Sets the ref `full_name` to `new_id` only if it is still at `expected_id`, where `None` means that it must not exist.
    pub fn compare_and_swap_ref(
        &self,
        full_name: &str,
        expected_id: Option<ObjectId>,
        new_id: ObjectId,
        reflog_message: &str,
    ) -> Result<()> {
        let expected_id = expected_id.map_or_default(|id| id.to_string());
        let command = self.build_command().with_own_process_group().args([
            "update-ref",
            "--no-deref",
            "--create-reflog",
            "-m",
            reflog_message,
            full_name,
        ]);
        command.args([new_id.to_string(), expected_id]).run().map(drop)
    }

    /// Deletes a ref only if it is still at `expected_id`.
    pub fn delete_ref(&self, full_name: &str, expected_id: ObjectId) -> Result<()> {
        let git = self.build_command().with_own_process_group().args([
            "-c",
            "core.packedRefsTimeout=10000",
            "update-ref",
            "--no-deref",
            "-d",
        ]);
        git.args([full_name, &expected_id.to_string()]).run().map(drop)
    }
}
