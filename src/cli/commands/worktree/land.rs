use clap::Args;

use super::{RepoScopeArgs, complete_worktree_names};
use crate::cli::arguments::FormatArgs;
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::git::BranchName;
use crate::operations::land::{self, LandAndPruneResult};
use crate::text::{format_count, format_truncated_list};
use crate::worktree::{LAND_METHOD, LandMethod, LandOptions, PROTECT_SETTING, TARGET};

/// Land a worktree's own changes in its destination, then prune it
///
/// To land is to merge, squash or rebase a worktree's changes into a branch, its destination. The destination is the
/// target (`internos.target`, else the default branch), or the protected branch that `create --base` named. The
/// worktree's own changes are those since its base commit, or since the last of its commits that has landed. Commits
/// inherited from a branch that has not landed are refused; with `--into` they are excluded.
///
/// The commits are created outside any checkout, and are refused unless the result has every change of both sides. The
/// destination's checkout is then updated with the branch; unrelated changes in that checkout are preserved, and no
/// file is overwritten. Any failure up to and including a rejected push leaves the branch and its checkout unchanged.
/// The size rules apply to the result, and the post-merge hook runs; the repository's commit hooks do not.
///
/// The worktree is pruned if its verdict is then landed. It is kept while it is a process's working directory, or while
/// the destination is unpushed.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct LandArgs {
    /// Exact name, path or branch of the worktree [default: the current worktree]
    #[arg(add = complete_worktree_names())]
    name: Option<String>,
    /// Land in this branch, local or REMOTE/BRANCH
    #[arg(long, value_name = "BRANCH")]
    into: Option<BranchName>,
    /// Land with a merge commit, regardless of merge.ff
    #[arg(long, group = "method")]
    merge: bool,
    /// Land as one commit that keeps the authors, trailers and bodies
    #[arg(long, group = "method")]
    squash: bool,
    /// Replay the commits one by one on the destination
    #[arg(long, group = "method")]
    rebase: bool,
    /// Fetch the destination first, and push the result before updating the local branch
    #[arg(long)]
    push: bool,
    /// The message of the new commit; a single line replaces only a squash's subject
    #[arg(long, short, value_name = "TEXT", conflicts_with = "rebase")]
    message: Option<String>,
    #[command(flatten)]
    repo_scope: RepoScopeArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        ("Squash a worktree's commits into the target and push it", "git internos worktree land login --squash --push"),
        ("Land only a worktree's own commits in a release branch", "git internos worktree land crash --into release/2"),
    ],
    exit_codes: &[
        (0, "Landed, even if the worktree is kept."),
        (1, "The push or another step failed. The message says whether the remote has the work."),
        (4, "There is no such worktree."),
        (
            5,
            "It conflicts, is dirty, inherits commits, would lose a change or has nothing to land. Nothing was changed.",
        ),
    ],
    settings: &[&TARGET, &LAND_METHOD, &PROTECT_SETTING],
    ..HelpSections::EMPTY
};

impl RunCommand for LandArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let (environment, manager) = self.repo_scope.open_manager(context)?;
        let worktree = super::find_worktree(context, &manager, &land::choose_worktree_name(&environment, self.name)?)?;
        let methods =
            [(self.merge, LandMethod::Merge), (self.squash, LandMethod::Squash), (self.rebase, LandMethod::Rebase)];
        let method = methods.into_iter().find_map(|(is_set, method)| is_set.then_some(method));
        let options = LandOptions { destination_branch: self.into, method, push: self.push, message: self.message };
        let result =
            land::land_and_prune(&environment, &manager, &worktree, &options, context.read_caller_identity()?)?;
        if !result.landing.hook_output.is_empty() {
            context.ui.print_note(&result.landing.hook_output);
        }
        context.ui.print_result(self.format.get_or_text(), &result, format_land_result)?;
        super::print_brief_commit_hints(context, &manager, &result.removal);
        Ok(ExitStatus::SUCCESS)
    }
}

fn format_land_result(LandAndPruneResult { landing, removal, keep_reason }: &LandAndPruneResult) -> String {
    let push_suffix = if landing.is_pushed { ", and pushed" } else { "" };
    let mut lines = vec![match &landing.commit {
        Some(commit) => format!("Landed {} in {} as {}{push_suffix}", landing.name, landing.target, &commit[..9]),
        None => format!("{} had already landed in {}{push_suffix}", landing.name, landing.target),
    }];
    if !landing.excluded_commits.is_empty() {
        let ids = format_truncated_list(landing.excluded_commits.iter().map(|id| &id[..9]));
        lines.push(format!("Excluded {}: {ids}", format_count(landing.excluded_commits.len(), "inherited commit")));
    }
    lines.extend(removal.iter().map(super::remove::format_remove_result));
    let format_keep_reason =
        |reason| format!("Kept, since {reason}\n`git internos worktree prune --yes` removes it once that is resolved");
    lines.extend(keep_reason.iter().map(format_keep_reason));
    lines.join("\n")
}
