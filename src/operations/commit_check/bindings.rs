//! Detects the bindings that a commit breaks: a thread id or a worktree that its parent's BRIEF binds.

use std::collections::HashMap;
use std::path::Path;

use super::commit::{ProposedCommit, read_blob_text};
use super::problem::{BindingLoss, BrokenBinding, CommitViolation};
use super::thread_ids::{build_post_commit_index, find_project_dir, resolve_home_workstream};
use crate::diagnostic::Diagnostic;
use crate::document::sections;
use crate::error::Result;
use crate::git::{self, Index, TreeEntry};
use crate::workspace::{Environment, ThreadId, Workstream, WorktreeBindings, brief, files};

pub(super) fn check_bindings(
    environment: &Environment,
    commit: &ProposedCommit,
    index: &Index,
) -> Result<Vec<Diagnostic<CommitViolation>>> {
    let mut violations = Vec::new();
    for change in &commit.changes {
        let path: &Path = git::as_path(&change.path);
        let Some(old_entry) = find_project_dir(path).and(change.old_entry) else { continue };
        let new_text = match change.new_entry {
            Some(new_entry) => read_blob_text(commit.repo, new_entry)?,
            None if index.is_tracked(git::as_bytes(&path.with_file_name(files::STATUS))) => String::new(),
            // The whole workstream is deleted, renamed or archived.
            None => continue,
        };
        let old_text = read_blob_text(commit.repo, old_entry)?;
        if !is_utf8(commit, change.new_entry)? && is_utf8(commit, change.old_entry)? {
            violations.push(Diagnostic::new(CommitViolation::BriefNotUtf8(path.to_owned())));
            continue;
        }
        let Some(workstream) = resolve_home_workstream(environment, path)? else { continue };
        let edit = BriefEdit { old_text: &old_text, new_text: &new_text };
        let mut losses = edit.find_lost_thread_ids();
        if !losses.is_empty() {
            let bindings = build_post_commit_index(environment, commit, index)?;
            losses.retain(|(binding, _)| {
                !matches!(binding, BrokenBinding::ThreadId(id) if !bindings.get_bound_workstreams(id).is_empty())
            });
        }
        losses.extend(edit.find_lost_checkouts(environment, &workstream)?);
        violations.extend(losses.into_iter().map(|(binding, cause)| {
            let (brief, workstream) = (path.to_owned(), workstream.name.clone());
            Diagnostic::new(CommitViolation::BindingBroken { brief, workstream, binding, cause })
        }));
    }
    Ok(violations)
}

fn is_utf8(commit: &ProposedCommit, entry: Option<TreeEntry>) -> Result<bool> {
    entry
        .filter(|entry| entry.is_file())
        .map_or(Ok(true), |entry| Ok(str::from_utf8(&commit.repo.read_blob(entry.id)?).is_ok()))
}

/// The text of a BRIEF in the commit's first parent and in the commit.
struct BriefEdit<'a> {
    old_text: &'a str,
    new_text: &'a str,
}

impl BriefEdit<'_> {
    /// The ids that are no longer bound, except those that were replaced, or removed while another remains.
    fn find_lost_thread_ids(&self) -> Vec<(BrokenBinding, BindingLoss)> {
        let new_ids = brief::parse_thread_ids(self.new_text);
        let mut lost_ids = brief::parse_thread_ids(self.old_text);
        lost_ids.retain(|id| id.parse::<ThreadId>().is_ok() && !new_ids.contains(id));
        let mentions = std::cell::LazyCell::new(|| self.count_mentions());
        let find_loss = |id: String| {
            // `workstream bind` writes an id that contains markup as a code span.
            let is_reformatted = |new_id: &&String| {
                new_id.replace('*', "_") == id.replace('*', "_") && !self.new_text.contains(&format!("`{new_id}`"))
            };
            let cause = match new_ids.iter().find(is_reformatted) {
                Some(new_id) => BindingLoss::Reformatted(new_id.clone()),
                None if new_ids.iter().any(|new_id| strip_markup(new_id) == strip_markup(&id)) => return None,
                None if mentions.is_retained("threadid", &id) => BindingLoss::NotAField,
                None if new_ids.is_empty() => BindingLoss::Deleted,
                None => return None,
            };
            Some((BrokenBinding::ThreadId(id), cause))
        };
        lost_ids.into_iter().filter_map(find_loss).collect()
    }

    /// The declarations that are no longer parsed, and the deleted ones whose worktree still belongs to `workstream`.
    fn find_lost_checkouts(
        &self,
        environment: &Environment,
        workstream: &Workstream,
    ) -> Result<Vec<(BrokenBinding, BindingLoss)>> {
        let new_entries = brief::parse_declarations(self.new_text);
        let mut lost_entries = brief::parse_declarations(self.old_text);
        lost_entries.retain(|entry| match &entry.dir {
            Some(_) => new_entries.iter().all(|new_entry| new_entry.dir != entry.dir),
            None => new_entries.iter().all(|new_entry| new_entry.branch != entry.branch),
        });
        if lost_entries.is_empty() {
            return Ok(Vec::new());
        }
        let (project, worktree_dir) = (&workstream.project, environment.resolve_worktree_dir()?);
        let mut bindings = WorktreeBindings::read(project)?;
        bindings.declarations.retain(|(other, _)| other.name != workstream.name);
        bindings.declarations.push((workstream.clone(), new_entries));
        let (worktrees, mentions) = (project.list_worktrees()?, self.count_mentions());
        let find_loss = |entry: brief::WorktreeDeclaration| {
            let Some(dir) = &entry.dir else {
                let branch = entry.branch.filter(|branch| mentions.is_retained("branch", branch))?;
                return Some((BrokenBinding::Branch(branch), BindingLoss::NotAField));
            };
            let path = entry.resolve_path(project, &worktree_dir)?;
            let worktree = worktrees.iter().find(|worktree| worktree.path == path)?;
            let checkout = worktree.to_repo();
            let cause = match bindings.find_workstream(&checkout, &worktree_dir) {
                Ok(Some(_)) | Err(_) => return None,
                Ok(None) if mentions.is_retained("dir", dir) => BindingLoss::NotAField,
                Ok(None) if checkout.read_workstream_name()? == workstream.name.as_str() => BindingLoss::Deleted,
                Ok(None) => return None,
            };
            Some((BrokenBinding::Worktree(worktree.get_name()), cause))
        };
        Ok(lost_entries.into_iter().filter_map(find_loss).collect())
    }

    fn count_mentions(&self) -> Mentions {
        let mut counts: HashMap<(String, String), [usize; 2]> = HashMap::new();
        for (version, text) in [self.old_text, self.new_text].into_iter().enumerate() {
            let visible_text = strip_markup(&sections::extract_visible_text(text));
            let words: Vec<&str> = visible_text.split_whitespace().collect();
            for pair in words.windows(2) {
                let Some(key) = pair[0].strip_suffix(':').map(str::to_lowercase) else { continue };
                let key = if key.starts_with("threadid") { "threadid".to_owned() } else { key };
                counts.entry((key, pair[1].to_owned())).or_default()[version] += 1;
            }
        }
        Mentions(counts)
    }
}

/// The number of occurrences of each `key: value` in the old and the new text, anywhere outside a comment.
struct Mentions(HashMap<(String, String), [usize; 2]>);

impl Mentions {
    /// Whether the edit has removed no occurrence of `key: value`.
    fn is_retained(&self, key: &str, value: &str) -> bool {
        let counts = self.0.get(&(key.to_owned(), strip_markup(value)));
        counts.is_some_and(|[old_count, new_count]| *old_count > 0 && new_count >= old_count)
    }
}

fn strip_markup(text: &str) -> String {
    text.replace(['*', '_', '`', '\\', '"', '\''], "")
}
