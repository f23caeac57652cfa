//! Remotes and upstream branches. Fetches and pushes run only on request.

use super::Repo;
use crate::error::Result;
use crate::git::{BranchName, ObjectId};

/// A branch on a remote, and its remote-tracking ref.
#[derive(Clone, Debug)]
pub struct Upstream {
    pub remote: String,
    pub remote_ref: String,
    pub tracking_ref: String,
}

impl Upstream {
    /// The short name, such as `origin/main`.
    pub fn get_name(&self) -> &str {
        self.tracking_ref.trim_start_matches("refs/remotes/")
    }
}

impl Repo {
    pub fn list_remotes(&self) -> Result<Vec<String>> {
        Ok(self.get_gix()?.remote_names().iter().map(ToString::to_string).collect())
    }

    /// Returns `origin` if that remote exists, else the only remote.
    pub fn find_main_remote(&self) -> Result<Option<String>> {
        let mut remotes = self.list_remotes()?;
        Ok(if remotes.len() == 1 { remotes.pop() } else { remotes.into_iter().find(|remote| remote == "origin") })
    }

    /// The remote-tracking ref that is configured as the upstream of `branch`, whether or not it exists.
    pub fn find_upstream_ref(&self, branch: &BranchName) -> Result<Option<String>> {
        let Ok(name) = gix::refs::FullName::try_from(branch.to_ref()) else { return Ok(None) };
        let tracking_ref =
            self.get_gix()?.branch_remote_tracking_ref_name(name.as_ref(), gix::remote::Direction::Fetch);
        Ok(tracking_ref.and_then(Result::ok).map(|name| name.as_bstr().to_string()))
    }

    /// The remote and the remote ref that are configured for `branch`. A local upstream has no remote.
    fn read_upstream_config(&self, branch: &BranchName) -> Result<(Option<String>, Option<String>)> {
        let remote = self.read_config(&format!("branch.{branch}.remote"))?.filter(|remote| remote != ".");
        Ok((remote, self.read_config(&format!("branch.{branch}.merge"))?))
    }

    pub fn has_remote_upstream(&self, branch: &BranchName) -> Result<bool> {
        Ok(matches!(self.read_upstream_config(branch)?, (Some(_), Some(_))))
    }

    /// The configured upstream of `branch`, else the same-named branch on the main remote.
    pub fn find_upstream_or_default(&self, branch: &BranchName) -> Result<Option<Upstream>> {
        let (remote, merge_ref) = self.read_upstream_config(branch)?;
        let is_configured = remote.is_some() && merge_ref.is_some();
        let Some(remote) = remote.or(self.find_main_remote()?) else { return Ok(None) };
        let remote_ref = merge_ref.filter(|_| is_configured).unwrap_or_else(|| branch.to_ref());
        let format_default_ref = || format!("refs/remotes/{remote}/{}", remote_ref.trim_start_matches("refs/heads/"));
        let tracking_ref = self.find_upstream_ref(branch)?.filter(|_| is_configured).unwrap_or_else(format_default_ref);
        Ok(Some(Upstream { remote, remote_ref, tracking_ref }))
    }

    /// Splits `name`, such as `upstream/main` or `refs/remotes/upstream/main`, at the longest matching remote name.
    pub fn parse_remote_branch(&self, name: &str) -> Result<Option<(Upstream, BranchName)>> {
        let name = name.trim_prefix("refs/remotes/");
        let split_name = |remote: String| {
            let branch: BranchName = name.strip_prefix(&remote)?.strip_prefix('/')?.parse().ok()?;
            Some((
                Upstream { remote, remote_ref: branch.to_ref(), tracking_ref: format!("refs/remotes/{name}") },
                branch,
            ))
        };
        Ok(self.list_remotes()?.into_iter().filter_map(split_name).max_by_key(|(upstream, _)| upstream.remote.len()))
    }

    /// The fetched branch named `branch` on each remote that has one, and its tip.
    pub fn list_same_name_upstreams(&self, branch: &BranchName) -> Result<Vec<(Upstream, ObjectId)>> {
        let mut upstreams = Vec::new();
        for remote in self.list_remotes()? {
            let tracking_ref = format!("refs/remotes/{remote}/{branch}");
            if let Some(tip) = self.resolve_ref(&tracking_ref)? {
                upstreams.push((Upstream { remote, remote_ref: branch.to_ref(), tracking_ref }, tip));
            }
        }
        Ok(upstreams)
    }

    /// The names and tips of `branch` on every remote, and of its upstream.
    pub fn list_pushed_tips(&self, branch: &BranchName) -> Result<Vec<(String, ObjectId)>> {
        let mut names: Vec<_> =
            self.list_remotes()?.iter().map(|remote| format!("refs/remotes/{remote}/{branch}")).collect();
        names.extend(self.find_upstream_ref(branch)?.filter(|upstream| !names.contains(upstream)));
        let mut tips = Vec::new();
        for name in names {
            tips.extend(self.resolve_ref(&name)?.map(|id| (name.trim_start_matches("refs/remotes/").to_owned(), id)));
        }
        Ok(tips)
    }

    /// The full names of the local and remote branches that contain `commit`, except `own_branch` and remote
    /// branches with its name.
    pub fn list_other_branches_containing(
        &self,
        commit: ObjectId,
        own_branch: Option<&BranchName>,
    ) -> Result<Vec<String>> {
        let command =
            self.build_command().args(["for-each-ref", "--format=%(refname)", &format!("--contains={commit}")]);
        let names = command.args(["refs/heads/", "refs/remotes/"]).read_stdout()?;
        let is_own = |name: &&str| {
            own_branch
                .is_some_and(|own_branch| *name == own_branch.to_ref() || name.ends_with(&format!("/{own_branch}")))
        };
        Ok(names.lines().filter(|name| !is_own(name) && !name.ends_with("/HEAD")).map(str::to_owned).collect())
    }

    /// Whether the remote's URL is a relative path, which git resolves from the checkout that it runs in.
    pub fn has_relative_url(&self, remote: &str) -> Result<bool> {
        let url = self
            .read_config(&format!("remote.{remote}.pushUrl"))?
            .or(self.read_config(&format!("remote.{remote}.url"))?);
        Ok(url.is_none_or(|url| !url.contains(':') && !url.starts_with(['/', '~'])))
    }

    /// Whether a commit of HEAD that no remote-tracking branch contains changes one of `paths`.
    pub fn has_unpushed_commits(&self, paths: &[&str]) -> Result<bool> {
        let command =
            self.build_command().args(["rev-list", "-1", "--ignore-missing", "HEAD", "--not", "--remotes", "--"]);
        Ok(!command.args(paths).read_stdout()?.is_empty())
    }

    /// Makes the same-named branch on `remote` the upstream of `branch`.
    pub fn set_upstream(&self, branch: &BranchName, remote: &str) -> Result<()> {
        self.remove_branch_config(branch)?;
        self.add_config(&format!("branch.{branch}.remote"), remote)?;
        self.add_config(&format!("branch.{branch}.merge"), &branch.to_ref())
    }

    /// Creates `branch` at `tip`, with the same-named branch on `remote` as upstream.
    pub fn create_tracking_branch(&self, branch: &BranchName, remote: &str, tip: ObjectId) -> Result<()> {
        self.set_upstream(branch, remote)?;
        self.compare_and_swap_ref(&branch.to_ref(), None, tip, &format!("branch: Created from {remote}/{branch}"))
    }

    /// Fetches the remote's branches, even in a bare or single-branch clone that has no refspec for them.
    pub fn fetch(&self, upstream: &Upstream) -> Result<()> {
        let build_fetch = || {
            self.build_command().args([
                "fetch",
                "--quiet",
                "--no-recurse-submodules",
                "--end-of-options",
                &upstream.remote,
            ])
        };
        let refspec = self.read_config(&format!("remote.{}.fetch", upstream.remote))?;
        match refspec {
            Some(refspec) if refspec.contains('*') => build_fetch().run(),
            Some(_) => build_fetch().arg(format!("+{}:{}", upstream.remote_ref, upstream.tracking_ref)).run(),
            None => build_fetch().arg(format!("+refs/heads/*:refs/remotes/{}/*", upstream.remote)).run(),
        }
        .map(drop)
    }

    /// Fast-forwards `upstream` to `commit`, which no local branch needs to point to.
    pub fn push(&self, commit: ObjectId, upstream: &Upstream) -> Result<()> {
        let refspec = format!("{commit}:{}", upstream.remote_ref);
        self.build_command().args(["push", "--quiet", "--end-of-options", &upstream.remote, &refspec]).run().map(drop)
    }
}
