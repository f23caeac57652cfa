//! The size-limited context that an agent needs to start or resume work. It never includes another workstream's files.

mod budget;
mod edited_copies;
mod warning;
mod workstream;

use std::path::PathBuf;

use serde::Serialize;

use budget::BudgetPriority;
pub use budget::RecallSection;
pub use warning::RecallWarning;

use crate::bus::{Bus, CallerIdentity};
use crate::diagnostic::Diagnostic;
use crate::document::paths::serialize_lossy;
use crate::error::Result;
use crate::knowledge::KnowledgeStore;
use crate::text::{escape_control_chars, format_count, truncate_to_bytes};
use crate::workspace::{Environment, ResolvedSelector, Workstream, WorkstreamName, WorkstreamSelector, brief, files};
use crate::worktree::overlap;
use crate::{cards, tasks};

/// The size limit of tier 1. It is under 8 KB, and below the size at which harnesses truncate a hook's output.
const TIER_ONE_BYTES: usize = 7900;
const SUMMARY_BYTES: usize = 2400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum RecallMode {
    Light,
    Full,
}

#[derive(Clone, Debug)]
pub struct RecallRequest {
    pub selector: WorkstreamSelector,
    /// The level of detail: 1, 2 or 3.
    pub tier: u8,
    /// Defaults to `Light` for Discord and Slack threads and to `Full` otherwise.
    pub mode: Option<RecallMode>,
    /// The caller's identity, used to find its mail and claims.
    pub identity: CallerIdentity,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct RecallResult {
    pub workstream: Option<WorkstreamName>,
    pub project: Option<String>,
    pub thread_id: Option<String>,
    /// The workstream's or project's directory in home.
    #[serde(serialize_with = "serialize_lossy")]
    pub home: Option<PathBuf>,
    pub mode: Option<RecallMode>,
    pub warnings: Vec<Diagnostic<RecallWarning>>,
    pub sections: Vec<RecallSection>,
}

impl RecallResult {
    pub fn render(&self) -> String {
        let text: String =
            std::iter::once(self.render_heading()).chain(self.sections.iter().map(RecallSection::render)).collect();
        text.trim_start().to_owned()
    }

    fn render_heading(&self) -> String {
        let project = self.project.as_deref().unwrap_or_default();
        let mut lines = Vec::new();
        match (&self.workstream, &self.home) {
            (Some(name), _) => lines.push(format!("Workstream {name} of {project}")),
            (None, Some(_)) => lines.push(format!(
                "This thread is bound to the project {project}, not to a workstream; select one with --workstream"
            )),
            (None, None) => {}
        }
        lines.extend(self.home.iter().map(|home| format!("Home: {}", home.display())));
        lines.extend(self.warnings.iter().map(|warning| format!("Note: {}", warning.to_single_line())));
        lines.iter().map(|line| format!("{}\n", truncate_to_bytes(&escape_control_chars(line), 1000))).collect()
    }

    fn from_workstream(environment: &Environment, workstream: &Workstream) -> Self {
        Self {
            workstream: Some(workstream.name.clone()),
            project: Some(workstream.project.get_name()),
            thread_id: brief::parse_thread_id(
                &workstream::read_workstream_file(workstream, files::BRIEF).unwrap_or_default(),
            ),
            home: Some(workstream.path().to_owned()),
            warnings: edited_copies::find_edited_copies(environment, workstream)
                .map(Diagnostic::new)
                .into_iter()
                .collect(),
            ..Self::default()
        }
    }

    fn add_section(&mut self, title: &str, source: &str, text: &str, priority: BudgetPriority) {
        if !text.trim().is_empty() {
            self.sections.push(RecallSection::new(title, source.to_owned(), text.trim_end(), priority));
        }
    }

    fn truncate(&mut self, max_bytes: usize) {
        let available_bytes = max_bytes.saturating_sub(self.render_heading().len());
        budget::truncate_sections(&mut self.sections, available_bytes);
    }

    fn add_session(&mut self, session: &cards::SessionRecall) {
        let priority = BudgetPriority::retain_start(3, 2500);
        let text = format!("Card {}: {}\n{}", session.card, session.title, session.focus);
        self.add_section(
            &format!("Session {}", truncate_to_bytes(&session.id, 80)),
            &session.path.to_string_lossy(),
            &text,
            priority,
        );
    }

    fn add_facts(&mut self, environment: &Environment, session: &cards::SessionRecall) {
        match environment
            .load_settings()
            .and_then(KnowledgeStore::from_settings)
            .and_then(|knowledge| knowledge.find_relevant_facts(&session.title, &session.objective))
        {
            Ok(hits) => {
                let lines: String = hits
                    .iter()
                    .filter_map(|hit| Some(format!("{} {}\n", hit.note.id.as_ref()?, hit.note.title)))
                    .collect();
                let priority = BudgetPriority::retain_start(6, 800);
                self.add_section("Facts that match the card", "`git internos knowledge query`", &lines, priority);
            }
            Err(error) => self.warnings.push(Diagnostic::new(RecallWarning::UnreadableFacts(error))),
        }
    }

    fn add_tasks(&mut self, workstream: &Workstream) {
        let open_tasks = match tasks::TaskFile::read(&workstream.project) {
            Ok(file) => file.map_or_default(|file| file.list_open_tasks(&workstream.name)),
            Err(error) => return self.warnings.push(Diagnostic::new(RecallWarning::UnreadableTasks(error))),
        };
        let format_task = |task: &tasks::Task| {
            let claim_suffix = task.claimed_by.as_ref().map_or_default(|agent| format!(", claimed by {agent}"));
            format!("{} {} ({}{claim_suffix})\n", task.id, task.title, task.status.as_str())
        };
        let source =
            format!("`git internos task list --tag {}`", crate::text::quote_for_shell(workstream.name.as_str()));
        self.add_section(
            "Open tasks",
            &source,
            &open_tasks.iter().map(format_task).collect::<String>(),
            BudgetPriority::retain_start(5, 800),
        );
    }
}

/// Returns one line for the unread mail count and one for each active claim.
fn render_bus_summary(environment: &Environment, identity: &CallerIdentity) -> Result<String> {
    let summary = Bus::new(environment, identity.clone())?.read_summary()?;
    let mail = (summary.unread_count > 0)
        .then(|| format!("{}: `git internos inbox`\n", format_count(summary.unread_count, "unread message")));
    let claims = summary.claims.iter().map(|claim| {
        let owner = if claim.is_own { "you" } else { &claim.owner };
        format!("{} is claimed by {owner} until {}\n", claim.key, claim.expires_at)
    });
    Ok(mail.into_iter().chain(claims).collect())
}

/// Returns the session of the caller's worktree. An error in the cards must not fail the recall of a workstream.
fn find_session(
    environment: &Environment,
    warnings: &mut Vec<Diagnostic<RecallWarning>>,
) -> Option<cards::SessionRecall> {
    let store = environment.load_settings().and_then(cards::CardStore::from_settings).ok()?;
    store
        .recall_session(&environment.cwd)
        .map_err(|error| warnings.push(Diagnostic::new(RecallWarning::UnreadableSession(error))))
        .ok()
        .flatten()
}

/// Fails with a hint if neither a workstream nor a session is found for `environment` and `request`.
pub fn recall_context(environment: &Environment, request: &RecallRequest) -> Result<RecallResult> {
    let is_explicit = request.selector.workstream.is_some() || request.selector.thread_id.is_some();
    let mut warnings = Vec::new();
    let session = if is_explicit { None } else { find_session(environment, &mut warnings) };
    let target = match environment.resolve_selector(&request.selector) {
        Err(_) if session.is_some() && matches!(environment.find_bound_workstream(), Ok(None)) => None,
        result => Some(result?),
    };
    let mut recall = match &target {
        Some(ResolvedSelector::Workstream(workstream)) => RecallResult::from_workstream(environment, workstream),
        Some(ResolvedSelector::Project(project)) => RecallResult {
            project: Some(project.get_name()),
            home: Some(project.root().to_owned()),
            ..RecallResult::default()
        },
        None => RecallResult::default(),
    };
    recall.warnings.extend(warnings);
    let thread_id =
        request.selector.thread_id.as_ref().map(ToString::to_string).or(recall.thread_id.clone()).unwrap_or_default();
    let is_chat = ["discord:", "slack:"].iter().any(|platform| thread_id.starts_with(platform));
    let mode = request.mode.unwrap_or(if is_chat { RecallMode::Light } else { RecallMode::Full });
    recall.mode = Some(mode);
    match &target {
        Some(ResolvedSelector::Workstream(workstream)) => {
            recall.add_tier_one_files(workstream);
            // Tier 3 has its own, larger MEMORY.md section.
            if mode == RecallMode::Full && request.tier < 3 {
                recall.add_tier_one_memory(workstream);
            }
            recall.add_tasks(workstream);
        }
        Some(ResolvedSelector::Project(project)) => recall.add_project(project),
        None => {}
    }
    if let Some(session) = &session {
        recall.add_session(session);
        recall.add_facts(environment, session);
    }
    let priority = BudgetPriority::retain_start(2, 700);
    recall.add_section(
        "Other agents",
        "`git internos claims`",
        &render_bus_summary(environment, &request.identity).unwrap_or_else(|error| format!("[not read: {error}]")),
        priority,
    );
    if let Some(overlaps) = environment.repo.as_ref().and_then(|checkout| overlap::read_cached_overlaps(checkout)) {
        let priority = BudgetPriority::retain_start(4, 500);
        recall.add_section("Overlaps", "`git internos worktree overlap`", &overlaps.to_string(), priority);
    }
    recall.truncate(TIER_ONE_BYTES);
    if let Some(ResolvedSelector::Workstream(workstream)) = &target {
        recall.add_later_tiers(workstream, request.tier);
    }
    Ok(recall)
}

/// Returns the summary shown after a checkout: brief, status and the session's focus. `None` if nothing is bound.
pub fn recall_summary(environment: &Environment) -> Result<Option<RecallResult>> {
    let workstream = environment.find_checkout_workstream()?;
    let mut recall =
        workstream.as_ref().map_or_default(|workstream| RecallResult::from_workstream(environment, workstream));
    let session = find_session(environment, &mut recall.warnings);
    if let Some(workstream) = &workstream {
        recall.add_summary(workstream);
    }
    recall.truncate(SUMMARY_BYTES);
    if let Some(session) = &session {
        recall.add_session(session);
        recall.truncate(TIER_ONE_BYTES);
    }
    Ok((workstream.is_some() || session.is_some()).then_some(recall))
}
