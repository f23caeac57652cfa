//! Session files: their fields, lookup by id, and creation.

use std::path::{Path, PathBuf};

use jiff::civil::Date;

use super::focus::{self, FocusSection};
use super::store::{self, CardStore, Listing};
use super::{Card, CardId, CardRef, RepoName, SessionProgress};
use crate::document::front_matter::{self, FrontMatter};
use crate::document::yaml::quote_scalar;
use crate::error::{Error, Result};
use crate::git::{BranchName, REPOSITORY_VARIABLES, expand_home};
use crate::process::tmux::{StartResult, TmuxName};
use crate::text::{format_truncated_list, quote_for_shell};

#[derive(Clone, Debug)]
pub struct Session {
    pub path: PathBuf,
    pub(super) text: String,
    pub(super) file_name: String,
    front_matter: FrontMatter,
}

#[derive(Clone, Debug)]
pub struct NewSessionRequest {
    pub repo: RepoName,
    /// The worktree's branch. `None` if HEAD is detached or the directory is outside git.
    pub branch: Option<BranchName>,
    /// The canonical path of the session's worktree.
    pub worktree: PathBuf,
}

impl Session {
    pub(super) fn parse(store: &CardStore, file_name: &str, text: String) -> Result<Self> {
        let path = store.sessions.path().join(file_name);
        let front_matter = store::require_front_matter(&path, &text, "`card:` and `worktree:`")?;
        Ok(Self { path, text, file_name: file_name.to_owned(), front_matter })
    }

    /// Returns the file stem, by which commands look up the session.
    pub fn get_id(&self) -> &str {
        store::get_file_stem(&self.file_name)
    }

    /// Returns the id in the `card` key, else the number at the start of the file name.
    pub fn get_card_id(&self) -> String {
        let card_name = self.front_matter.get_text("card").map(|name| name.trim_matches(['[', ']']));
        let name = card_name.unwrap_or(self.get_id());
        CardId::from_file_name(name).map_or_else(|| name.to_owned(), |id| id.to_string())
    }

    pub fn get_repo(&self) -> Option<&str> {
        self.front_matter.get_text("repo")
    }

    pub fn get_branch(&self) -> Option<&str> {
        self.front_matter.get_text("branch")
    }

    /// Returns the `worktree` value with a leading `~/` expanded. The path is not canonicalized.
    pub fn get_worktree_path(&self) -> Result<PathBuf> {
        self.front_matter.get_text("worktree").and_then(parse_worktree_path).ok_or_else(|| {
            let value =
                self.front_matter.get_text("worktree").map_or("no value".to_owned(), |value| format!("`{value}`"));
            Error::failed(format!("{}: expected an absolute path in `worktree`, found {value}", self.path.display()))
                .with_hint("set `worktree: /PATH` in its front matter")
        })
    }

    pub fn get_tmux_name(&self) -> TmuxName {
        TmuxName::new(
            self.front_matter.get_text("tmux-session").or(self.front_matter.get_text("id")).unwrap_or(self.get_id()),
        )
    }

    pub fn parse_progress(&self) -> SessionProgress {
        FocusSection::parse(&self.text).map_or_default(|focus| focus.compute_progress())
    }

    /// Returns the Current focus section with its heading and without comments, or an empty string if it has no
    /// content.
    pub fn render_focus(&self) -> String {
        FocusSection::parse(&self.text).map_or_default(|focus| focus.render_visible_text())
    }

    /// Starts the tmux session in the session's worktree, unless it is already running.
    pub fn start_tmux_session(&self) -> Result<StartResult> {
        let tmux_name = self.get_tmux_name();
        if tmux_name.is_running()? {
            return Ok(StartResult::AlreadyRunning);
        }
        let worktree = self.get_worktree_path()?;
        // With a missing directory, tmux would silently start in the user's home directory.
        if !worktree.is_dir() {
            return Err(Error::failed(format!("the worktree {} does not exist", worktree.display())).with_hint(
                format!("run `git internos worktree restore NAME`, or correct `worktree:` in {}", self.path.display()),
            ));
        }
        let git_variables = [&REPOSITORY_VARIABLES[..], &["GIT_EXEC_PATH", "GIT_CONFIG_PARAMETERS"]].concat();
        tmux_name.start_session(&worktree, &git_variables)
    }

    /// Whether the `sessions` list of `card` contains this file, as a path or a wiki link.
    pub(super) fn is_listed_on(&self, card: &Card) -> bool {
        card.front_matter.get_list("sessions").iter().any(|link| parse_link_stem(link) == self.get_id())
    }
}

pub(super) fn parse_worktree_path(value: &str) -> Option<PathBuf> {
    expand_home(value.trim_matches('`')).ok().filter(|path| path.is_absolute())
}

pub(super) fn parse_link_stem(link: &str) -> &str {
    let name =
        link.trim_matches(['[', ']']).split('|').next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
    name.trim_suffix(".md")
}

impl CardStore {
    pub fn list_sessions(&self) -> Result<Listing<Session>> {
        store::read_markdown_files(&self.sessions, |name| self.read_session(name))
    }

    /// Returns the id of every unarchived session, with the session or the error from reading it.
    pub fn read_each_session(&self) -> Result<Vec<(String, Result<Session>)>> {
        let read_entry =
            |name: &String| Some((store::get_file_stem(name).to_owned(), self.read_session(name).transpose()?));
        Ok(store::list_markdown_files(&self.sessions)?.iter().filter_map(read_entry).collect())
    }

    /// Returns the session whose id is `session_ref`, else the only session of the card whose number is `session_ref`.
    pub fn find_session(&self, session_ref: &CardRef) -> Result<Session> {
        let files = store::list_markdown_files(&self.sessions)?;
        let mut file_name = files.iter().find(|file_name| store::get_file_stem(file_name) == session_ref.as_str());
        if let Some(card) = CardId::parse(session_ref.as_str()).filter(|_| file_name.is_none()) {
            let card_session_files: Vec<_> =
                files.iter().filter(|file_name| CardId::from_file_name(file_name) == Some(card)).collect();
            if card_session_files.len() > 1 {
                return Err(Error::refused(format!("card {card} has several sessions")).with_hint(format!(
                    "pass one of the session ids {}",
                    format_truncated_list(card_session_files.iter().map(|file_name| store::get_file_stem(file_name)))
                )));
            }
            file_name = card_session_files.first().copied();
        }
        file_name.map(|file_name| self.read_session(file_name)).transpose()?.flatten().ok_or_else(|| {
            Error::failed(format!("{} has no session {}", self.sessions.path().display(), session_ref.as_str()))
                .with_hint("`git internos session list` lists the sessions that are not archived")
        })
    }

    pub(super) fn read_session(&self, file_name: &str) -> Result<Option<Session>> {
        self.sessions.read(file_name)?.map(|text| Session::parse(self, file_name, text)).transpose()
    }

    /// The sessions that belong to `card`.
    pub fn list_card_sessions(&self, card: &Card) -> Result<Listing<Session>> {
        let (id, links) = (card.get_id(), card.front_matter.get_list("sessions"));
        let prefix = format!("{id}-");
        let mut listing = store::read_markdown_files(&self.sessions, |name| {
            let is_related = name.starts_with(&prefix)
                || links.iter().any(|link| parse_link_stem(link) == store::get_file_stem(name));
            Ok(if is_related { self.read_session(name)?.filter(|session| session.get_card_id() == id) } else { None })
        })?;
        if listing.items.iter().any(|session| !session.is_listed_on(card)) && self.list_card_files(&id)?.len() > 1 {
            listing.items.retain(|session| session.is_listed_on(card));
        }
        Ok(listing)
    }

    /// Returns the card of `session`, or `None` if the card is archived or missing. If several cards have the same id,
    /// returns the card that lists `session`.
    pub fn find_session_card(&self, session: &Session) -> Result<Option<Card>> {
        let files = self.list_card_files(&session.get_card_id())?;
        let mut cards = files.iter().filter_map(|name| self.read_card(name).transpose()).collect::<Result<Vec<_>>>()?;
        if cards.len() > 1 {
            cards.retain(|card| session.is_listed_on(card));
            if cards.len() != 1 {
                return Err(Error::refused(format!("several cards have the id {}", session.get_card_id()))
                    .with_hint(format!("list {} under `sessions:` in exactly one of them", session.path.display())));
            }
        }
        Ok(cards.pop())
    }

    /// Checks the preconditions of [`Self::create_session`], before a worktree is created for the session.
    pub fn ensure_session_is_new(&self, card: &Card, repo: &RepoName) -> Result<()> {
        card.require_open_tasks()?;
        let id = format_session_id(card, repo);
        let path = self.sessions.path().join(format!("{id}.md"));
        front_matter::add_to_list(&card.text, "sessions", &path.to_string_lossy())
            .map_err(|error| error.with_context(card.path.display()))?;
        if path.symlink_metadata().is_ok() { Err(build_session_exists_error(&id)) } else { Ok(()) }
    }

    pub fn create_session(&self, card_ref: &CardRef, request: &NewSessionRequest, today: Date) -> Result<Session> {
        self.find_card(card_ref)?;
        let _lock = self.cards.lock()?;
        let card = self.find_card(card_ref)?;
        let tasks = card.require_open_tasks()?;
        let id = format_session_id(&card, &request.repo);
        // Distinct names such as `a.b` and `a_b` map to the same tmux session name.
        let used_names: Vec<TmuxName> =
            self.list_card_sessions(&card)?.items.iter().map(Session::get_tmux_name).collect();
        let mut tmux_name = TmuxName::new(&id);
        while used_names.contains(&tmux_name) {
            tmux_name = TmuxName::new(&format!("{}_", tmux_name.as_str()));
        }
        let body = focus::render_new_focus(&tasks.iter().map(String::as_str).collect::<Vec<_>>());
        let mut text = format!(
            "---\nid:\ncard: {}\nrepo:\nbranch:\nworktree:\ntmux-session:\n---\n\n{body}",
            quote_scalar(&card.get_id())
        );
        let values = [
            ("id", Some(id.as_str())),
            ("repo", Some(request.repo.as_str())),
            ("branch", request.branch.as_ref().map(BranchName::as_str)),
            ("worktree", Some(require_utf8_path(&request.worktree)?)),
            ("tmux-session", Some(tmux_name.as_str())),
        ];
        for (key, value) in values.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            text = front_matter::set_scalar(&text, key, value)?;
        }
        let session = Session::parse(self, &format!("{id}.md"), text)?;
        let add_link = |card: &Card| match session.is_listed_on(card) {
            true => Ok(card.text.clone()),
            false => front_matter::add_to_list(&card.text, "sessions", require_utf8_path(&session.path)?),
        };
        add_link(&card).map_err(|error| error.with_context(card.path.display()))?;
        if !self.sessions.write_new(&session.file_name, &session.text)? {
            return Err(build_session_exists_error(&id));
        }
        self.edit_card(card_ref, today, add_link)?;
        Ok(session)
    }
}

fn format_session_id(card: &Card, repo: &RepoName) -> String {
    format!("{}-{}", card.get_id(), repo.as_str())
}

fn build_session_exists_error(id: &str) -> Error {
    Error::failed(format!("the session {id} already exists"))
        .with_hint(format!("attach to it with `git internos session attach {}`", quote_for_shell(id)))
}

fn require_utf8_path(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        Error::failed(format!("the path {} is not valid UTF-8", path.display())).with_hint("rename the directory")
    })
}
