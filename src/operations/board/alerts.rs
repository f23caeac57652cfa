//! The board's alerts. Each kind is summarized on one line, so that all kinds stay visible.

use std::fmt;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

use super::{Board, get_blockers};
use crate::bus::AgentState;
use crate::diagnostic::{Diagnostic, JsonShape, Reason, Severity};
use crate::error::Error;
use crate::text::{format_count, format_truncated_list, quote_for_shell};
use crate::worktree::Verdict;
use crate::worktree::overlap::{MergeOutcome, Overlap, OverlapWarning};

/// A condition that needs the user's attention. No `Vec` in a variant is empty.
#[derive(Clone, Debug)]
pub enum Alert {
    ReadErrors(Vec<ReadError>),
    UnrelatedState {
        remote_branch: String,
    },
    /// Each element is a workstream's name and the name of one of its files.
    ConflictMarkers(Vec<(String, &'static str)>),
    MergeConflicts(Vec<Overlap>),
    /// Each element is a workstream's name and its `Blockers` field.
    BlockedWorkstreams(Vec<(String, String)>),
    /// The slugs of the relay threads with a step for the user.
    WaitingThreads(Vec<String>),
    /// Unread mail for the caller. `workspace` is `None` for the workspace that the caller's bus commands use.
    UnreadMail {
        count: usize,
        agent: String,
        workspace: Option<String>,
    },
    /// The names of the ended agents that have unread messages.
    OrphanedMail(Vec<String>),
    MissingWorktrees(WorktreeGroup),
    UnknownWorktrees(WorktreeGroup),
    /// Each element is a workstream's name and the path of one of its files.
    OversizedFiles(Vec<(String, PathBuf)>),
    ReposWithoutHook(Vec<String>),
    UnpushedWorktrees(WorktreeGroup),
    LandedWorktrees(WorktreeGroup),
    InTreeState {
        suggested_branch: &'static str,
    },
    OldCopies,
}

/// The worktrees that have the same verdict.
#[derive(Clone, Debug)]
pub struct WorktreeGroup {
    names: Vec<String>,
    /// Whether all of these worktrees are in the project's worktree directory. If not, commands need `--all`.
    are_all_managed: bool,
}

/// The reason why a part of the board is missing. It is serialized as one line of text.
#[derive(Clone, Debug)]
pub enum ReadError {
    /// A project, workstream, thread or bus store could not be read.
    Source(Error),
    Overlap(Diagnostic<OverlapWarning>),
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(error) => f.write_str(&error.to_single_line()),
            Self::Overlap(warning) => f.write_str(&warning.to_single_line()),
        }
    }
}

impl Serialize for ReadError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Alert {
    /// Returns the arguments of the `git internos` command to run next.
    pub fn format_arguments(&self) -> String {
        let format_group_arguments = |arguments: &str, group: &WorktreeGroup| {
            format!("{arguments}{}", if group.are_all_managed { "" } else { " --all" })
        };
        match self {
            Self::ReadErrors(_) | Self::UnrelatedState { .. } | Self::OldCopies => "doctor".into(),
            Self::ConflictMarkers(_) => "check".into(),
            Self::MergeConflicts(_) => "worktree overlap".into(),
            Self::BlockedWorkstreams(_) => "workstream list".into(),
            Self::WaitingThreads(slugs) => format!("thread next {}", quote_for_shell(&slugs[0])),
            Self::UnreadMail { agent, workspace, .. } => {
                // Without flags, `inbox` reads one agent's mail in one workspace, but the session may have other names
                // and workspaces.
                let workspace_flag =
                    workspace.as_ref().map_or_default(|id| format!(" --workspace {}", quote_for_shell(id)));
                format!("inbox --as {}{workspace_flag}", quote_for_shell(agent))
            }
            Self::OrphanedMail(_) => "ls".into(),
            Self::MissingWorktrees(group) | Self::UnpushedWorktrees(group) => {
                format_group_arguments("worktree prune --dry-run", group)
            }
            Self::UnknownWorktrees(group) => format_group_arguments("worktree list", group),
            Self::LandedWorktrees(group) => format_group_arguments("worktree prune", group),
            Self::OversizedFiles(files) => format!("tidy {}", quote_for_shell(&files[0].1)),
            Self::ReposWithoutHook(_) => "hooks install".into(),
            Self::InTreeState { suggested_branch } => format!("init --state-branch {suggested_branch}"),
        }
    }
}

impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe_group = |WorktreeGroup { names, .. }: &WorktreeGroup, state: &str| {
            format!("{} {state}: {}", format_count(names.len(), "worktree"), format_truncated_list(names))
        };
        f.write_str(&match self {
            Self::ReadErrors(errors) if errors.len() == 1 => errors[0].to_string(),
            Self::ReadErrors(errors) => format!("{} parts were not read: {}", errors.len(), errors[0]),
            Self::UnrelatedState { remote_branch } => format!("state has no merge base with {remote_branch}"),
            Self::ConflictMarkers(files) => {
                let paths = files.iter().map(|(workstream, file)| format!("{workstream}/{file}"));
                format!("conflict markers in {}", format_truncated_list(paths))
            }
            Self::MergeConflicts(overlaps) => match overlaps.as_slice() {
                [overlap] => format!("{} {}", overlap.worktree.name, overlap.format_against(&overlap.other_side)),
                _ => {
                    let pairs =
                        overlaps.iter().map(|pair| format!("{} with {}", pair.worktree.name, pair.other_side.name));
                    format!("{} conflicts: {}", overlaps.len(), format_truncated_list(pairs))
                }
            },
            Self::BlockedWorkstreams(workstreams) => match workstreams.as_slice() {
                [(name, blockers)] => format!("{name} is blocked: {blockers}"),
                _ => {
                    let names = format_truncated_list(workstreams.iter().map(|(name, _)| name));
                    format!("{} are blocked: {names}", workstreams.len())
                }
            },
            Self::WaitingThreads(slugs) => format!("waiting for your answer: {}", format_truncated_list(slugs)),
            Self::UnreadMail { count, .. } => format!("you have {}", format_count(*count, "unread message")),
            Self::OrphanedMail(agents) => format!("ended agents have unread mail: {}", format_truncated_list(agents)),
            Self::MissingWorktrees(group) => describe_group(group, "missing from disk"),
            Self::UnknownWorktrees(group) => describe_group(group, "with unknown status"),
            Self::UnpushedWorktrees(group) => describe_group(group, "merged, but not pushed"),
            Self::LandedWorktrees(group) => describe_group(group, "landed and removable"),
            Self::OversizedFiles(files) => {
                let names = files.iter().map(|(workstream, path)| {
                    format!("{workstream}/{}", path.file_name().unwrap_or_default().display())
                });
                format!("over the size limit: {}", format_truncated_list(names))
            }
            Self::ReposWithoutHook(repos) => format!("no hook checks commits in {}", format_truncated_list(repos)),
            Self::InTreeState { .. } => "state files share the code checkout".into(),
            Self::OldCopies => "the code checkout has old copies of the state files".into(),
        })
    }
}

impl Reason for Alert {
    const JSON_SHAPE: JsonShape = JsonShape::Object { code_key: Some("kind") };

    fn get_code(&self) -> &'static str {
        match self {
            Self::ReadErrors(_) => "unreadable",
            Self::UnrelatedState { .. } => "unrelated_state",
            Self::ConflictMarkers(_) | Self::MergeConflicts(_) => "conflict",
            Self::BlockedWorkstreams(_) => "blocked",
            Self::WaitingThreads(_) => "question",
            Self::UnreadMail { .. } => "mail",
            Self::OrphanedMail(_) => "stranded_mail",
            Self::MissingWorktrees(_) => "missing",
            Self::UnknownWorktrees(_) => "unknown",
            Self::OversizedFiles(_) => "bloat",
            Self::ReposWithoutHook(_) => "hooks",
            Self::UnpushedWorktrees(_) => "unpushed",
            Self::LandedWorktrees(_) => "landed",
            Self::InTreeState { .. } => "in_tree_state",
            Self::OldCopies => "old_copies",
        }
    }

    fn get_severity(&self) -> Severity {
        match self {
            Self::ReadErrors(_)
            | Self::UnrelatedState { .. }
            | Self::ConflictMarkers(_)
            | Self::MergeConflicts(_)
            | Self::BlockedWorkstreams(_) => Severity::Error,
            Self::LandedWorktrees(_) => Severity::Notice,
            _ => Severity::Warning,
        }
    }

    fn format_hint(&self, program: &str) -> Option<String> {
        Some(format!("{program} {}", self.format_arguments()))
    }
}

/// Returns the alerts of `board` in descending order of priority.
pub(super) fn collect_alerts(board: &Board) -> Vec<Diagnostic<Alert>> {
    let conflicts = board.overlaps.iter().filter(|overlap| overlap.outcome == MergeOutcome::Conflict);
    let blocked_workstreams =
        board.workstreams.iter().filter_map(|row| Some((row.workstream.clone(), get_blockers(row)?.to_owned())));
    let ended_agents =
        board.agents.iter().filter(|agent| agent.unread_count > 0 && !agent.is_own && agent.state == AgentState::Gone);
    let oversized_files =
        board.size_violations.iter().map(|(workstream, violation)| (workstream.clone(), violation.path.clone()));
    let alerts = [
        collect_nonempty(board.read_errors.clone()).map(Alert::ReadErrors),
        board
            .unrelated_state
            .as_ref()
            .map(|state| Alert::UnrelatedState { remote_branch: state.remote_branch.clone() }),
        collect_nonempty(board.conflicted_files.clone()).map(Alert::ConflictMarkers),
        collect_nonempty(conflicts.cloned()).map(Alert::MergeConflicts),
        collect_nonempty(blocked_workstreams).map(Alert::BlockedWorkstreams),
        collect_nonempty(board.waiting_threads.clone()).map(Alert::WaitingThreads),
        build_mail_alert(board),
        collect_nonempty(ended_agents.map(|agent| agent.name.clone())).map(Alert::OrphanedMail),
        group_worktrees(board, Verdict::Missing).map(Alert::MissingWorktrees),
        group_worktrees(board, Verdict::Unknown).map(Alert::UnknownWorktrees),
        collect_nonempty(oversized_files).map(Alert::OversizedFiles),
        collect_nonempty(board.repos_without_hook.clone()).map(Alert::ReposWithoutHook),
        group_worktrees(board, Verdict::Unpushed).map(Alert::UnpushedWorktrees),
        group_worktrees(board, Verdict::Landed).map(Alert::LandedWorktrees),
        board.suggested_state_branch.map(|suggested_branch| Alert::InTreeState { suggested_branch }),
        board.has_old_copies.then_some(Alert::OldCopies),
    ];
    alerts.into_iter().flatten().map(Diagnostic::new).collect()
}

fn collect_nonempty<T>(items: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(Vec::from_iter(items)).filter(|items| !items.is_empty())
}

fn build_mail_alert(board: &Board) -> Option<Alert> {
    let mailboxes =
        collect_nonempty(board.agents.iter().filter(|agent| agent.unread_count > 0 && agent.is_own_mailbox))?;
    Some(Alert::UnreadMail {
        count: mailboxes.iter().map(|agent| agent.unread_count).sum(),
        agent: mailboxes[0].name.clone(),
        workspace: Some(mailboxes[0].workspace.clone()).filter(|id| *id != board.bus_workspace_id),
    })
}

fn group_worktrees(board: &Board, verdict: Verdict) -> Option<WorktreeGroup> {
    let worktrees = collect_nonempty(board.worktrees.iter().filter(|worktree| worktree.status.verdict == verdict))?;
    Some(WorktreeGroup {
        names: worktrees.iter().map(|worktree| worktree.status.name.clone()).collect(),
        are_all_managed: worktrees.iter().all(|worktree| worktree.is_managed),
    })
}
