//! The board's tables.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use indicatif::HumanBytes;

use crate::bus::{Agent, AgentState};
use crate::cli::commands::worktree::{build_files_table, build_verdict_cell};
use crate::cli::table::{Cell, Table};
use crate::diagnostic::Severity;
use crate::operations::board::{Board, get_blockers};
use crate::operations::list::WorkstreamRow;
use crate::text::format_count;
use crate::worktree::overlap::{self, MergeOutcome, SharedFile};
use crate::worktree::{Verdict, WorktreeStatus};

const DIM: Style = Style::new().dimmed();

pub struct BoardSection {
    pub table: Table,
    /// Alternatives to `table`, in order of increasing detail.
    pub detailed_tables: VecDeque<Table>,
    /// The index of the column that must not be truncated.
    pub untruncated_column: Option<usize>,
    /// The number of rows truncated from `table`.
    pub hidden_row_count: usize,
}

impl BoardSection {
    /// Creates a section from `variants`, in order of increasing detail. Returns `None` if the last variant has no
    /// rows.
    fn new<const N: usize>(variants: [Table; N], untruncated_column: Option<usize>) -> Option<Self> {
        let mut detailed_tables = VecDeque::from(variants);
        detailed_tables.back().filter(|table| table.get_height() > 1)?;
        Some(Self { table: detailed_tables.pop_front()?, detailed_tables, untruncated_column, hidden_row_count: 0 })
    }
}

pub fn build_sections(board: &Board) -> Vec<BoardSection> {
    // Omit an overlap with the target branch if it merges cleanly.
    let overlaps =
        board.overlaps.iter().filter(|pair| pair.other_side.path.is_some() || pair.outcome != MergeOutcome::Clean);
    let shared_files = overlap::group_by_file(overlaps);
    let sections = [
        BoardSection::new([build_alert_table(board)], Some(1)),
        BoardSection::new(
            [
                build_workstream_table(board, BlockerLayout::ReplaceNextStep),
                build_workstream_table(board, BlockerLayout::SeparateRow),
            ],
            None,
        ),
        BoardSection::new(
            [build_worktree_summary(board), build_verdict_table(board), build_worktree_table(board)],
            None,
        ),
        BoardSection::new([build_agent_summary(board), build_agent_table(board)], None),
        BoardSection::new([build_claim_summary(board), build_claim_table(board)], None),
        BoardSection::new([build_overlap_summary(&shared_files), build_files_table("OVERLAP", &shared_files)], None),
        BoardSection::new([build_quick_start_table(board)], Some(0)),
    ];
    sections.into_iter().flatten().collect()
}

/// Builds a one-line section. `label` is padded to a fixed width, so that adjacent sections align.
fn build_summary_line(label: &str, items: impl Iterator<Item = String>) -> Table {
    Table::from_header_cells([Cell::with_style(format!("{label:9}"), Style::new().bold()), Cell::from_list(items)])
}

fn build_worktree_summary(board: &Board) -> Table {
    let groups = group_by_verdict(board.worktrees.iter().map(|worktree| &worktree.status));
    build_summary_line("WORKTREES", groups.iter().map(|group| format!("{} {}", group.len(), group[0].verdict)))
}

fn build_agent_summary(board: &Board) -> Table {
    let describe_agent = |agent: &Agent| match agent.unread_count {
        0 => format!("{} {}", agent.name, agent.state.as_str()),
        unread_count => format!("{} {} ({unread_count} unread)", agent.name, agent.state.as_str()),
    };
    build_summary_line("AGENTS", list_visible_agents(board).into_iter().map(describe_agent))
}

fn build_claim_summary(board: &Board) -> Table {
    build_summary_line("CLAIMS", board.claims.iter().map(|claim| format!("{} by {}", claim.key, claim.owner)))
}

fn build_overlap_summary(shared_files: &[SharedFile]) -> Table {
    let get_suffix = |file: &SharedFile| if file.outcome == MergeOutcome::Conflict { " (conflict)" } else { "" };
    build_summary_line("OVERLAPS", shared_files.iter().map(|file| format!("{}{}", file.path, get_suffix(file))))
}

pub fn build_title(board: &Board) -> Table {
    let counts = [
        (board.workstreams.len(), "workstream"),
        (board.worktrees.len(), "worktree"),
        (board.agents.iter().filter(|agent| agent.state != AgentState::Gone).count(), "agent"),
        (board.claims.len(), "claim"),
        (board.agents.iter().map(|agent| agent.unread_count).sum(), "unread message"),
    ];
    let mut counts: Vec<String> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| format_count(*count, noun)).collect();
    counts.extend((board.trash_bytes > 0).then(|| format!("{} in the trash", HumanBytes(board.trash_bytes))));
    let name = board.project.clone().unwrap_or_else(|| get_file_name(&board.path));
    let summary = if counts.is_empty() { "no active work".to_owned() } else { counts.join(", ") };
    Table::from_header_cells([Cell::with_style(name, AnsiColor::Cyan.on_default().bold()), Cell::from(summary)])
}

pub fn build_truncation_line(hidden_row_count: usize) -> Table {
    Table::from_header_cells([Cell::with_style(
        format!("… {hidden_row_count} more: git internos --format text | less"),
        DIM,
    )])
}

fn get_file_name(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

fn build_alert_table(board: &Board) -> Table {
    let mut table = Table::new(&["NEEDS ATTENTION", "git internos …"]);
    for alert in &board.alerts {
        let color = match alert.severity {
            Severity::Error => AnsiColor::Red,
            Severity::Warning => AnsiColor::Yellow,
            Severity::Notice => AnsiColor::Green,
        };
        let (message, arguments) = (alert.to_string(), alert.reason.format_arguments());
        table.add_row([Cell::with_style(&message, color.on_default()), Cell::from(arguments.as_str())]);
    }
    table
}

/// Where a workstream's blockers are shown.
#[derive(Clone, Copy, PartialEq)]
enum BlockerLayout {
    ReplaceNextStep,
    SeparateRow,
}

/// Builds the table of workstreams, with blocked workstreams first.
fn build_workstream_table(board: &Board, layout: BlockerLayout) -> Table {
    let mut rows: Vec<&WorkstreamRow> = board.workstreams.iter().collect();
    rows.sort_by_key(|row| get_blockers(row).is_none());
    let has_multiple_projects = rows.iter().any(|row| row.project != rows[0].project);
    let mut table = Table::new(&["WORKSTREAM", "PHASE", "WORKTREES", "NEXT"]);
    for row in rows {
        let name =
            if has_multiple_projects { format!("{}/{}", row.project, row.workstream) } else { row.workstream.clone() };
        let worktrees = group_by_verdict(
            board.worktrees.iter().filter(|worktree| worktree.belongs_to(row)).map(|worktree| &worktree.status),
        );
        let worktrees = match worktrees.as_slice() {
            [] => Cell::from_optional(None::<&str>),
            [group] if group.len() == 1 => build_verdict_cell(group[0]),
            groups => Cell::from_list(groups.iter().map(|group| format!("{} {}", group.len(), group[0].verdict))),
        };
        let mut blocker_cell =
            get_blockers(row).map(|reason| Cell::with_style(format!("blocked: {reason}"), AnsiColor::Red.on_default()));
        let next_cell = blocker_cell
            .take_if(|_| layout == BlockerLayout::ReplaceNextStep)
            .unwrap_or_else(|| Cell::from_optional(row.status.next.as_ref()));
        table.add_row([Cell::from(name), Cell::from_optional(row.status.phase.as_ref()), worktrees, next_cell]);
        blocker_cell
            .into_iter()
            .for_each(|blocker_cell| table.add_row(["".into(), "".into(), "".into(), blocker_cell]));
    }
    table
}

fn group_by_verdict<'a>(worktrees: impl Iterator<Item = &'a WorktreeStatus>) -> Vec<Vec<&'a WorktreeStatus>> {
    let mut groups: BTreeMap<Verdict, Vec<&WorktreeStatus>> = BTreeMap::new();
    worktrees.for_each(|worktree| groups.entry(worktree.verdict).or_default().push(worktree));
    groups.into_values().collect()
}

fn build_worktree_table(board: &Board) -> Table {
    let mut rows: Vec<&WorktreeStatus> = board.worktrees.iter().map(|worktree| &worktree.status).collect();
    rows.sort_by_key(|worktree| (worktree.workstream.is_none(), worktree.workstream.as_ref().map(ToString::to_string)));
    let mut table = Table::new(&["WORKTREE", "VERDICT", "AHEAD", "BEHIND", "WORKSTREAM", "BRANCH"]);
    for worktree in rows {
        let (workstream, branch) =
            (Cell::from_optional(worktree.workstream.as_ref()), Cell::from_optional(worktree.branch.as_ref()));
        table.add_row([
            Cell::from(&worktree.name),
            build_verdict_cell(worktree),
            Cell::from_optional(worktree.ahead_count),
            Cell::from_optional(worktree.behind_count),
            workstream,
            branch,
        ]);
    }
    table
}

/// Builds the table of verdicts. Worktrees with uncommitted changes come first, since truncation removes the last
/// items.
fn build_verdict_table(board: &Board) -> Table {
    let is_dirty = |worktree: &WorktreeStatus| worktree.is_dirty == Some(true);
    let legend = if board.worktrees.iter().any(|worktree| is_dirty(&worktree.status)) { "(* uncommitted)" } else { "" };
    let mut table = Table::from_header_cells([
        Cell::with_style("WORKTREES", Style::new().bold()),
        "".into(),
        Cell::with_style(legend, DIM),
    ]);
    for mut group in group_by_verdict(board.worktrees.iter().map(|worktree| &worktree.status)) {
        group.sort_by_key(|worktree| !is_dirty(worktree));
        let names = Cell::from_list(
            group.iter().map(|worktree| format!("{}{}", worktree.name, if is_dirty(worktree) { "*" } else { "" })),
        );
        let verdict = build_verdict_cell(group[0]).with_text(group[0].verdict.to_string());
        table.add_row([verdict, Cell::from(format!("{:>2}", group.len())), names]);
    }
    table
}

/// Returns the agents to show. An agent in the `Gone` state is included only if it has pending messages.
fn list_visible_agents(board: &Board) -> Vec<&Agent> {
    let mut agents: Vec<&Agent> =
        board.agents.iter().filter(|agent| agent.state != AgentState::Gone || agent.unread_count > 0).collect();
    agents.sort_by_key(|agent| (agent.state == AgentState::Gone, agent.unread_count == 0));
    agents
}

fn build_agent_table(board: &Board) -> Table {
    let mut table = Table::new(&["AGENT", "STATE", "UNREAD", "SEEN", "IN"]);
    for agent in list_visible_agents(board) {
        let style = match agent.state {
            AgentState::Working => AnsiColor::Green.on_default(),
            AgentState::Blocked => AnsiColor::Yellow.on_default(),
            AgentState::Quiet => Style::new(),
            AgentState::Gone => DIM,
        };
        table.add_row([
            Cell::from(format!("{}{}", agent.name, if agent.is_own { " (you)" } else { "" })),
            Cell::with_style(agent.state.as_str(), style),
            Cell::from_optional(Some(agent.unread_count).filter(|pending| *pending > 0)),
            Cell::from(agent.last_seen.format_relative()),
            Cell::from_optional(Some(get_file_name(&agent.worktree))),
        ]);
    }
    table
}

fn build_claim_table(board: &Board) -> Table {
    let mut table = Table::new(&["CLAIM", "OWNER", "EXPIRES", "FOR"]);
    for claim in &board.claims {
        let expiry_cell = Cell::from(claim.expires_at.format_relative());
        table.add_row([
            Cell::from_path(&claim.key),
            Cell::from(&claim.owner),
            expiry_cell,
            Cell::from_optional(claim.holder.as_ref()),
        ]);
    }
    table
}

fn build_quick_start_table(board: &Board) -> Table {
    let mut table = Table::new(&["TO BEGIN", ""]);
    if !board.workstreams.is_empty() || !board.worktrees.is_empty() {
        return table;
    }
    if board.project.is_none() {
        table.add_row(["git init", "create a repository, or change into one"]);
    }
    if board.project.is_none() || board.is_unborn {
        table.add_row(["git commit --allow-empty -m Start", "worktrees need a first commit"]);
    }
    table.add_row(["git internos init", "add the project files and git hooks"]);
    table.add_row(["git internos setup claude", "connect an agent; or codex, gemini, cursor"]);
    table.add_row(["git internos start NAME", "create a workstream with its own worktree"]);
    table.add_row(["git internos -h", "list the commands"]);
    table
}
