//! Renders the Markdown of a registry.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::super::snapshot::{WorkstreamSnapshot, get_text_or_empty};
use super::REGISTRY_FILE;
use crate::document::{escape_table_cell, format_code_cell};
use crate::error::{Error, Result};
use crate::workspace::{Project, Workstream, files, status};

/// The titles of a workspace registry and of a container registry.
pub(super) const TITLES: [&str; 2] = ["# Workstream Registry", "# Workspaces Container Registry"];
/// The prefix of the timestamp line. A difference in only that line does not make the file outdated.
pub(super) const TIMESTAMP_PREFIX: &str = "> Generated:";

const EMPTY_CELL: &str = "—";

#[derive(Clone, Copy, PartialEq, Eq)]
enum WorkstreamHealth {
    Healthy,
    Incomplete,
    Unbound,
}

/// One workstream, as table cells.
struct WorkstreamRow {
    project: String,
    name: String,
    thread_id: String,
    phase: String,
    owner: String,
    health: WorkstreamHealth,
    issues: String,
    path: String,
}

#[derive(Default)]
pub(super) struct RegistryContent {
    project_count: usize,
    rows: Vec<WorkstreamRow>,
    /// Each element is a project's name, its worktree count and the table cell for its WORKTREES.md.
    worktrees: Vec<(String, usize, String)>,
    pub read_errors: Vec<Error>,
}

impl RegistryContent {
    pub fn from_projects(projects: &[Project], base: &Path) -> Self {
        let mut content = Self { project_count: projects.len(), ..Self::default() };
        for project_content in projects.par_iter().map(|project| Self::from_project(project, base)).collect::<Vec<_>>()
        {
            content.rows.extend(project_content.rows);
            content.worktrees.extend(project_content.worktrees);
            content.read_errors.extend(project_content.read_errors);
        }
        content
    }

    fn from_project(project: &Project, base: &Path) -> Self {
        let (mut content, name) = (Self::default(), project.get_name());
        let workstreams =
            project.list_workstreams().map_err(|error| content.read_errors.push(error)).unwrap_or_default();
        let rows = workstreams
            .par_iter()
            .with_min_len(32)
            .map(|workstream| WorkstreamRow::from_workstream(workstream, &name, base));
        for (row, read_errors) in rows.collect::<Vec<_>>() {
            content.rows.push(row);
            content.read_errors.extend(read_errors);
        }
        match count_worktrees(project) {
            Ok(0) => {}
            Ok(count) => {
                content.worktrees.push((
                    format_cell(&name),
                    count,
                    format_code_cell(&format_relative_path(base, &project.layout_root.join("code/WORKTREES.md"))),
                ));
            }
            Err(error) => content.read_errors.push(error),
        }
        content
    }

    pub fn count_workstreams(&self) -> usize {
        self.rows.len()
    }

    pub fn render_page(&self) -> String {
        let filter_rows = |health| self.rows.iter().filter(move |row| row.health == health);
        let counts = [
            ("Projects", self.project_count),
            ("Workstreams (non-archived)", self.rows.len()),
            ("Healthy", filter_rows(WorkstreamHealth::Healthy).count()),
            ("Incomplete", filter_rows(WorkstreamHealth::Incomplete).count()),
            ("Unbound", filter_rows(WorkstreamHealth::Unbound).count()),
            ("Worktrees", self.worktrees.iter().map(|(_, count, _)| count).sum()),
        ];
        let mut page = MarkdownPage::new(TITLES[0]);
        page.add_section("Summary", &["Metric", "Count"]);
        counts.iter().for_each(|(metric, count)| page.add_row(&[metric, &count.to_string()]));
        page.add_section("Workstreams", &["Project", "Workstream", "Thread ID", "Phase", "Owner", "Health", "Path"]);
        for row in &self.rows {
            page.add_row(&[
                &row.project,
                &row.name,
                &row.thread_id,
                &row.phase,
                &row.owner,
                row.health.as_str(),
                &row.path,
            ]);
        }
        if !self.worktrees.is_empty() {
            page.add_section("Worktrees", &["Project", "Worktrees", "Ledger"]);
            self.worktrees
                .iter()
                .for_each(|(project, count, ledger)| page.add_row(&[project, &count.to_string(), ledger]));
        }
        if filter_rows(WorkstreamHealth::Unbound).next().is_some() {
            page.add_section("Unbound Workstreams", &["Project", "Workstream", "Owner", "Issues", "Path"]);
            filter_rows(WorkstreamHealth::Unbound)
                .for_each(|row| page.add_row(&[&row.project, &row.name, &row.owner, &row.issues, &row.path]));
        }
        if filter_rows(WorkstreamHealth::Incomplete).next().is_some() {
            page.add_section("Incomplete Workstreams", &["Project", "Workstream", "Issues", "Path"]);
            filter_rows(WorkstreamHealth::Incomplete)
                .for_each(|row| page.add_row(&[&row.project, &row.name, &row.issues, &row.path]));
        }
        page.0
    }
}

/// Renders a container's registry. Each element of `workspaces` is a workspace's name and its workstream count.
pub(super) fn render_container_index(workspaces: &[(String, usize)]) -> String {
    let mut page = MarkdownPage::new(TITLES[1]);
    page.add_section("Workspaces", &["Workspace", "Workstreams", "Registry"]);
    for (name, count) in workspaces {
        page.add_row(&[
            &format_cell(name),
            &count.to_string(),
            &format_code_cell(&format!("{name}/projects/{REGISTRY_FILE}")),
        ]);
    }
    page.0
}

fn count_worktrees(project: &Project) -> Result<usize> {
    let worktree_dir = project.resolve_worktree_dir(&project.load_settings(project.discover_home()?.as_ref())?)?;
    let is_checkout = |dir: &&PathBuf| *dir != project.root() && dir.join(".git").is_file();
    Ok(worktree_dir.list_directories()?.iter().filter(is_checkout).count())
}

impl WorkstreamHealth {
    fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Incomplete => "incomplete",
            Self::Unbound => "unbound",
        }
    }
}

impl WorkstreamRow {
    fn from_workstream(workstream: &Workstream, project: &str, base: &Path) -> (Self, Vec<Error>) {
        let snapshot = WorkstreamSnapshot::read(workstream);
        let (mut issues, mut read_errors) = (Vec::new(), Vec::new());
        if matches!(snapshot.brief, Ok(Some(_))) {
            let id_state = if snapshot.thread_ids.is_empty() { "missing" } else { "malformed" };
            issues.extend((!snapshot.is_bound()).then(|| format!("{id_state} thread_id")));
            issues.extend(snapshot.missing_fields.iter().map(|key| format!("missing {key}")));
        }
        issues.extend(snapshot.missing_files.iter().map(|file| format!("missing {file}")));
        for (file, text) in [(files::BRIEF, &snapshot.brief), (files::STATUS, &snapshot.status)] {
            if let Err(error) = text {
                issues.push(format!("unreadable {file}"));
                read_errors.push(error.clone());
            }
        }
        let health = match (snapshot.is_bound(), issues.is_empty()) {
            (false, _) => WorkstreamHealth::Unbound,
            (true, false) => WorkstreamHealth::Incomplete,
            (true, true) => WorkstreamHealth::Healthy,
        };
        let row = Self {
            project: format_cell(project),
            name: format_cell(workstream.name.as_str()),
            thread_id: snapshot.thread_ids.first().map_or(EMPTY_CELL.to_owned(), |id| format_code_cell(id)),
            phase: format_cell(
                &status::StatusFields::parse(get_text_or_empty(&snapshot.status)).phase.unwrap_or_default(),
            ),
            owner: format_cell(snapshot.owner.as_deref().unwrap_or_default()),
            health,
            issues: issues.join("; "),
            path: format_code_cell(&format!("{}/", format_relative_path(base, workstream.path()))),
        };
        (row, read_errors)
    }
}

struct MarkdownPage(String);

impl MarkdownPage {
    fn new(title: &str) -> Self {
        Self(format!(
            "{title}\n\n> Derived from the workstreams' files. Edits here are overwritten.\n> To refresh it: `git internos registry`\n{TIMESTAMP_PREFIX}\n"
        ))
    }

    fn add_section(&mut self, title: &str, columns: &[&str]) {
        self.0.extend(["\n---\n\n## ", title, "\n\n"]);
        self.add_row(columns);
        self.add_row(&vec!["---"; columns.len()]);
    }

    fn add_row(&mut self, cells: &[&str]) {
        self.0.extend(cells.iter().flat_map(|cell| ["| ", cell, " "]).chain(["|\n"]));
    }
}

fn format_relative_path(base: &Path, path: &Path) -> String {
    path.strip_prefix(base).unwrap_or(path).to_string_lossy().into_owned()
}

fn format_cell(text: &str) -> String {
    if text.is_empty() { EMPTY_CELL.to_owned() } else { escape_table_cell(text) }
}
