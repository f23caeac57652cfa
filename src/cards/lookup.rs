//! Finding the sessions that belong to a directory. Without a sessions directory, a lookup costs one failed `open`.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::focus::FocusSection;
use super::session::parse_worktree_path;
use super::store::{self, CardStore, Listing};
use super::{Card, Session};
use crate::document::front_matter::FrontMatter;
use crate::document::{encoding, fields};
use crate::error::{Error, Result};
use crate::git::{Repo, RepoPaths};
use crate::text::format_truncated_list;

/// The context that an agent needs to resume a session.
#[derive(Clone, Debug)]
pub struct SessionRecall {
    pub id: String,
    pub path: PathBuf,
    pub card: String,
    /// The card's title. This field and `objective` are empty if the card is missing or unreadable.
    pub title: String,
    pub objective: String,
    /// The whole Current focus as Markdown, with its heading. Empty if the section has no content.
    pub focus: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenSession {
    pub id: String,
    pub open_task_count: usize,
}

impl CardStore {
    /// Returns the recall of the session whose worktree most closely encloses the canonical path `dir`.
    pub fn recall_session(&self, dir: &Path) -> Result<Option<SessionRecall>> {
        let Some(session) = self.find_session_for_dir(dir)?.items.pop() else { return Ok(None) };
        let card = self.find_session_card(&session).ok().flatten();
        Ok(Some(SessionRecall {
            id: session.get_id().to_owned(),
            card: session.get_card_id(),
            title: card.as_ref().map_or_default(|card| card.get_title().to_owned()),
            objective: card.as_ref().map_or_default(Card::get_objective),
            focus: session.render_focus(),
            path: session.path,
        }))
    }

    /// Returns the sessions with open tasks, keyed by their worktree's canonical path. A malformed file is parsed as
    /// far as possible. A file that cannot be opened is an error, since it might name any worktree.
    pub fn list_open_sessions(&self) -> Result<BTreeMap<PathBuf, Vec<OpenSession>>> {
        let listing = store::read_markdown_files(&self.sessions, |name| {
            let Some((text, worktree)) = self.read_session_leniently(name)? else { return Ok(None) };
            let progress = FocusSection::parse(&text).map_or_default(|focus| focus.compute_progress());
            let session = OpenSession {
                id: store::get_file_stem(name).to_owned(),
                open_task_count: progress.iter_open_tasks().count(),
            };
            Ok((session.open_task_count > 0).then(|| (worktree.canonicalize().unwrap_or(worktree), session)))
        })?;
        let mut sessions_by_worktree: BTreeMap<PathBuf, Vec<OpenSession>> = BTreeMap::new();
        listing
            .items
            .into_iter()
            .for_each(|(path, session)| sessions_by_worktree.entry(path).or_default().push(session));
        listing.errors.into_iter().next().map_or(Ok(sessions_by_worktree), Err)
    }

    /// Returns the session whose worktree contains `dir`, or a not-found error.
    pub fn require_session_for_dir(&self, dir: &Path) -> Result<Session> {
        let mut listing = self.find_session_for_dir(dir)?;
        listing.items.pop().ok_or_else(|| {
            let error = Error::not_found(format!("{} is not in the worktree of any session", dir.display()));
            let error = listing
                .errors
                .iter()
                .fold(error, |error, cause| error.with_hint(format!("skipped an unreadable session: {cause}")));
            error.with_hint("run the command in the session's worktree, or pass --session ID")
        })
    }

    /// Returns at most one session for `dir`. If a worktree has several, prefers the session on the checked-out branch,
    /// then the session with open tasks. A linked worktree nested in a session's checkout does not belong to that
    /// session.
    fn find_session_for_dir(&self, dir: &Path) -> Result<Listing<Session>> {
        // Compare device and inode numbers, which resolves symlinks at the cost of one `stat`.
        let get_file_id = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
        let ancestors = std::sync::LazyLock::new(|| {
            let linked_worktree = RepoPaths::discover(dir).ok().flatten().filter(RepoPaths::is_linked);
            let worktree_root =
                linked_worktree.and_then(|linked_worktree| linked_worktree.work_dir).unwrap_or_default();
            dir.ancestors()
                .take_while(|ancestor| ancestor.starts_with(&worktree_root))
                .map(get_file_id)
                .collect::<Vec<_>>()
        });
        let Listing { items: matches, errors } = store::read_markdown_files(&self.sessions, |name| {
            let worktree_id = self.read_session_leniently(name)?.and_then(|(_, worktree)| get_file_id(&worktree));
            let distance = worktree_id
                .and_then(|worktree_id| ancestors.iter().position(|ancestor| *ancestor == Some(worktree_id)));
            Ok(distance.map(|distance| (distance, name.to_owned())))
        })?;
        let min_distance = matches.iter().map(|(distance, _)| *distance).min();
        let nearest_matches = matches.iter().filter(|(distance, _)| Some(*distance) == min_distance);
        let mut matches =
            nearest_matches.filter_map(|(_, name)| self.read_session(name).transpose()).collect::<Result<Vec<_>>>()?;
        if matches.len() > 1 {
            let branch = Repo::discover(dir).ok().flatten().and_then(|repo| repo.find_working_branch());
            narrow_sessions(&mut matches, |session| {
                session.get_branch() == branch.as_ref().map(|branch| branch.as_str())
            });
            narrow_sessions(&mut matches, |session| session.parse_progress().iter_open_tasks().next().is_some());
        }
        if matches.len() > 1 {
            let ids = format_truncated_list(matches.iter().map(Session::get_id));
            return Err(Error::refused(format!("several sessions match {}: {ids}", dir.display()))
                .with_hint("use a separate worktree or branch for each, or pass --session ID to session commands"));
        }
        Ok(Listing { items: matches, errors })
    }

    /// Reads a session's text and worktree path, even if the rest of the file is malformed.
    fn read_session_leniently(&self, file_name: &str) -> Result<Option<(String, PathBuf)>> {
        let text = self.sessions.read_lossy(file_name)?;
        encoding::reject_cr_endings(&self.sessions.path().join(file_name), &text)?;
        let front_matter = FrontMatter::parse(&text).unwrap_or_default();
        let worktree = match front_matter.get_text("worktree") {
            Some(value) => parse_worktree_path(value),
            None => fields::find_value(&text, "worktree").and_then(|value| parse_worktree_path(&value)),
        };
        Ok(worktree.map(|worktree| (text, worktree)))
    }
}

/// Keeps only the sessions that satisfy `predicate`. If none satisfies it, `sessions` is unchanged.
fn narrow_sessions(sessions: &mut Vec<Session>, predicate: impl Fn(&Session) -> bool) {
    if sessions.iter().any(&predicate) {
        sessions.retain(predicate);
    }
}
