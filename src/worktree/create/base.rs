//! Resolves the base commit of a new branch.

use serde::Serialize;

use super::reuse::{RemoteMatches, find_remote_matches};
use super::{CreateProgress, CreateRequest};
use crate::error::{Error, Result};
use crate::git::{self, BranchName, ObjectId, Repo, Upstream};
use crate::settings::Settings;
use crate::workspace::layout;
use crate::worktree::{PROTECT_SETTING, TARGET, Target};

/// The start point of a new branch.
#[derive(Clone, Debug, Serialize)]
pub struct BranchBase {
    pub name: String,
    pub upstream: Option<String>,
    /// The number of unpushed commits. `behind` counts the commits that only the upstream contains.
    #[serde(rename = "ahead")]
    pub ahead_count: usize,
    #[serde(rename = "behind")]
    pub behind_count: usize,
    /// The number of unpushed commits that the new branch omits, because they change only state files.
    #[serde(rename = "left_out")]
    pub omitted_count: usize,
    #[serde(skip)]
    pub(super) id: ObjectId,
    /// The full ref name of the base branch; `None` for a tag or a commit.
    #[serde(skip)]
    pub(super) reference: Option<String>,
    /// The protected branch that the new branch lands in instead of the target.
    pub destination: Option<BranchName>,
    /// The remote whose branch of the same name the new branch continues and tracks.
    #[serde(skip)]
    pub tracked_remote: Option<String>,
    /// The remote branches of the same name that were not continued, because they have landed or are empty.
    #[serde(skip)]
    pub obsolete_remote_branches: Vec<String>,
}

pub(super) fn ensure_branch_creatable(repo: &Repo, branch: &BranchName) -> Result<()> {
    let name = branch.to_ref();
    if repo.resolve_ref(&format!("refs/remotes/{branch}"))?.is_some() {
        return Err(Error::usage(format!("a local branch `{branch}` would shadow the remote-tracking branch"))
            .with_hint(format!("to start from it, pass --base {branch}")));
    }
    let is_below = |inner_name: &str, outer_name: &str| {
        inner_name.strip_prefix(outer_name).is_some_and(|rest| rest.starts_with('/'))
    };
    let branches = repo.list_refs("refs/heads/")?;
    let conflicting_branch =
        branches.iter().find(|(other_ref, _)| is_below(other_ref, &name) || is_below(&name, other_ref));
    conflicting_branch.map_or(Ok(()), |(other_ref, _)| {
        let other_ref = other_ref.trim_start_matches("refs/heads/");
        Err(Error::failed(format!("cannot create the branch {branch}: its name conflicts with the branch {other_ref}"))
            .with_hint("choose another name with --branch"))
    })
}

pub(super) fn find_base(
    repo: &Repo,
    settings: &Settings,
    request: &CreateRequest,
    branch: &BranchName,
    find_replacement_target: &dyn Fn() -> Result<Option<Target>>,
    report_progress: &dyn Fn(CreateProgress),
) -> Result<BranchBase> {
    let name = match &request.base {
        None if settings.get_string(&TARGET).is_some() => {
            let target = Target::find(repo, settings)?;
            let is_remote =
                target.local_tip.is_none() || (target.name != target.branch && target.upstream_tip.is_some());
            Some(if is_remote { target.get_required_tip().1.to_owned() } else { target.branch.to_string() })
        }
        base_arg => base_arg.clone(),
    };
    let start_point = StartPoint::resolve(repo, name.as_deref(), branch)?;
    if request.fetch {
        report_progress(CreateProgress::Fetch);
        let build_no_remote_error =
            || Error::failed("the repository has no remote to fetch from").with_hint("omit --fetch");
        let upstream = start_point.upstream.as_ref().ok_or_else(build_no_remote_error)?;
        repo.fetch(upstream)?;
        for (same_name_upstream, _) in repo.list_same_name_upstreams(branch)? {
            if same_name_upstream.remote != upstream.remote && request.base.is_none() {
                repo.fetch(&same_name_upstream)?;
            }
        }
    }
    let matches = if request.base.is_some() {
        RemoteMatches::default()
    } else {
        find_remote_matches(repo, branch, find_replacement_target()?.as_ref())?
    };
    let mut base = match matches.continued_upstream {
        Some((upstream, tip)) => build_base(upstream.get_name(), Some(&upstream.tracking_ref), tip),
        None => BranchBase {
            obsolete_remote_branches: matches.obsolete_names,
            ..resolve_base(repo, name.as_deref(), request, start_point)?
        },
    };
    base.tracked_remote = repo.list_remotes()?.into_iter().find(|remote| {
        base.reference.as_ref().is_some_and(|reference| *reference == format!("refs/remotes/{remote}/{branch}"))
    });
    let destination =
        request.base.as_deref().map(|base_arg| find_destination(repo, settings, base_arg)).transpose()?.flatten();
    Ok(BranchBase { destination, ..base })
}

/// Parses `base_arg` as a branch name, and returns it if it is a protected branch other than the target.
fn find_destination(repo: &Repo, settings: &Settings, base_arg: &str) -> Result<Option<BranchName>> {
    let Ok(name) = base_arg.parse::<BranchName>() else { return Ok(None) };
    let Some(base) = Target::find_by_name(repo, &name)? else { return Ok(None) };
    let is_target = Target::find(repo, settings).is_ok_and(|target| target.is_counterpart(&base.branch));
    Ok((!is_target && settings.get_globs(&PROTECT_SETTING)?.is_match(base.branch.as_str())).then_some(name))
}

/// The refs that the name of a base refers to.
struct StartPoint {
    local_branch: Option<BranchName>,
    remote_branch: Option<Upstream>,
    /// The branch that `--fetch` updates.
    upstream: Option<Upstream>,
}

impl StartPoint {
    /// Without `name`, the base is the branch that the primary checkout is on.
    fn resolve(repo: &Repo, name: Option<&str>, branch: &BranchName) -> Result<Self> {
        let local_branch = match name {
            Some(base_arg) => base_arg
                .parse::<BranchName>()
                .ok()
                .filter(|base_arg| repo.resolve_ref(&base_arg.to_ref()).is_ok_and(|id| id.is_some())),
            None => repo.find_working_branch(),
        };
        let remote_branch =
            name.filter(|_| local_branch.is_none()).map(|name| repo.parse_remote_branch(name)).transpose()?;
        let remote_branch = remote_branch.flatten().map(|(upstream, _)| upstream);
        let tracked_upstream = repo.find_upstream_or_default(local_branch.as_ref().unwrap_or(branch))?;
        Ok(Self { local_branch, upstream: remote_branch.clone().or(tracked_upstream), remote_branch })
    }
}

fn resolve_base(
    repo: &Repo,
    name: Option<&str>,
    request: &CreateRequest,
    start_point: StartPoint,
) -> Result<BranchBase> {
    let StartPoint { local_branch, remote_branch, upstream } = start_point;
    if let Some(remote_branch) = &remote_branch
        && let Some(id) = repo.resolve_ref(&remote_branch.tracking_ref)?
    {
        return Ok(build_base(remote_branch.get_name(), Some(&remote_branch.tracking_ref), id));
    }
    let Some(local_branch) = local_branch else {
        let name = name.unwrap_or("HEAD");
        let id = repo.resolve_commit(name)?.ok_or_else(|| {
            Error::failed(format!("`{name}` does not resolve to a commit"))
                .with_hint("pass a branch, tag or commit to --base")
        })?;
        return Ok(build_base(name, None, id));
    };
    let id = repo.resolve_ref(&local_branch.to_ref())?.ok_or_else(|| {
        Error::failed(format!("{local_branch} has no commit yet")).with_hint("make a first commit, or pass --base")
    })?;
    let upstream_tip =
        upstream.as_ref().map(|upstream| repo.resolve_ref(&upstream.tracking_ref)).transpose()?.flatten();
    match upstream.zip(upstream_tip) {
        Some((upstream, upstream_tip)) if request.fetch => {
            Ok(build_base(upstream.get_name(), Some(&upstream.tracking_ref), upstream_tip))
        }
        Some((upstream, upstream_tip)) => {
            let (ahead_count, behind_count) = repo.count_ahead_behind(id, upstream_tip)?;
            let base = BranchBase {
                upstream: Some(upstream.get_name().to_owned()),
                behind_count,
                ..build_base(local_branch.as_str(), Some(&local_branch.to_ref()), id)
            };
            let merge_base = if ahead_count > 0 && request.base.is_none() {
                find_base_before_checkpoints(repo, id, upstream_tip)?
            } else {
                None
            };
            Ok(match merge_base {
                Some(id) => BranchBase { id, omitted_count: ahead_count, ..base },
                None => BranchBase { ahead_count, ..base },
            })
        }
        None => Ok(build_base(local_branch.as_str(), Some(&local_branch.to_ref()), id)),
    }
}

fn build_base(name: &str, reference: Option<&String>, id: ObjectId) -> BranchBase {
    BranchBase {
        name: name.to_owned(),
        upstream: None,
        ahead_count: 0,
        behind_count: 0,
        omitted_count: 0,
        id,
        reference: reference.cloned(),
        destination: None,
        tracked_remote: None,
        obsolete_remote_branches: Vec::new(),
    }
}

/// The merge base of `tip` and `upstream_tip`, if the later commits of `tip` change only state files. In a feature
/// branch those changes would be squashed on the forge, and then conflict with the later checkpoints in home.
fn find_base_before_checkpoints(repo: &Repo, tip: ObjectId, upstream_tip: ObjectId) -> Result<Option<ObjectId>> {
    let Some(merge_base) = repo.find_merge_base(tip, upstream_tip)? else { return Ok(None) };
    let changes = repo.diff_commits(merge_base, tip)?;
    let root = repo.get_top_dir();
    let has_only_state_files = changes.iter().all(|change| layout::is_state_file(&root, git::as_path(&change.path)));
    Ok((has_only_state_files && !changes.is_empty()).then_some(merge_base))
}
