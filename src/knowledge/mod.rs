//! Facts and spikes. Each is one Markdown file that cards can reference, and is searched through a derived index.

mod add;
mod index;
mod invalidate;
mod list;
mod note;
mod search;
mod tokenizer;

use std::path::{Path, PathBuf};

pub use add::{NewFact, NewSpike};
pub use invalidate::InvalidationResult;
pub use list::NoteSummary;
pub use note::{Confidence, Note, NoteKind};
pub use search::{DEFAULT_MIN_SCORE, SearchHit, SearchRequest};

use crate::document::Dir;
use crate::document::fact_id::FactId;
use crate::error::{Error, Result};
use crate::git::expand_home;
use crate::settings::{SettingKey, Settings};
use crate::text::format_truncated_list;
use crate::workspace::layout::{canonicalize_existing_prefix, resolve_user_dir};

pub const KNOWLEDGE_DIR: SettingKey =
    SettingKey::new("internos.knowledgeDir", "~/.knowledge", "The directory of your facts and spikes.")
        .with_user_only_scope();

/// The user's knowledge directory, which need not exist. Only adding a note creates it.
pub struct KnowledgeStore {
    root: Dir,
}

impl KnowledgeStore {
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        Ok(Self { root: Dir::from_root(resolve_user_dir(settings, &KNOWLEDGE_DIR)?) })
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    /// Finds a note by `reference`: a fact's id or wiki link, or a note's path or file name.
    pub fn find_note(&self, reference: &str, cwd: &Path) -> Result<Note> {
        let (kind, name) = self.resolve_reference(reference, cwd)?;
        Ok(self.read_note(kind, &name)?.0)
    }

    pub fn read_text(&self, note: &Note) -> Result<String> {
        Ok(self.read_note(note.kind, note.get_file_name())?.1)
    }

    /// Returns the ids of the facts and the file names of the spikes.
    pub fn list_references(&self) -> Result<Vec<String>> {
        let facts = self
            .list_file_names(NoteKind::Fact)?
            .into_iter()
            .filter_map(|name| Some(FactId::from_file_name(&name)?.to_string()));
        Ok(facts.chain(self.list_file_names(NoteKind::Spike)?).collect())
    }

    fn resolve_reference(&self, reference: &str, cwd: &Path) -> Result<(NoteKind, String)> {
        let requested_name = reference.trim().trim_prefix("[[").trim_suffix("]]");
        let path = expand_home(requested_name)?;
        let dirs = [cwd, self.path()].map(|base| base.join(&path).parent().map(canonicalize_existing_prefix));
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut matches = Vec::new();
        for kind in NoteKind::ALL {
            let is_in_dir = !requested_name.contains('/')
                || dirs.contains(&Some(canonicalize_existing_prefix(self.get_dir(kind)?.path())));
            let id = FactId::parse_exact(requested_name).filter(|_| kind == NoteKind::Fact);
            let is_match = |name: &String| {
                let has_name = *name == file_name || name[..name.len() - ".md".len()] == file_name;
                (is_in_dir && has_name) || (id.is_some() && FactId::from_file_name(name) == id)
            };
            matches.extend(self.list_file_names(kind)?.into_iter().filter(is_match).map(|name| (kind, name)));
        }
        if matches.len() > 1 {
            let paths =
                format_truncated_list(matches.iter().map(|(kind, name)| format!("{}/{name}", kind.get_dir_name())));
            return Err(Error::refused(format!("`{requested_name}` matches several notes"))
                .with_hint(format!("pass the path of one: {paths}")));
        }
        matches.pop().ok_or_else(|| {
            Error::not_found(format!("{} has no fact or spike `{requested_name}`", self.path().display())).with_hint(
                "pass a fact's id or a spike's path; search for one with `git internos knowledge query TEXT`",
            )
        })
    }

    fn get_dir(&self, kind: NoteKind) -> Result<Dir> {
        self.root.resolve_child(kind.get_dir_name())
    }

    fn list_file_names(&self, kind: NoteKind) -> Result<Vec<String>> {
        self.get_dir(kind)?.list_markdown_files()
    }

    fn get_note_path(&self, kind: NoteKind, name: &str) -> PathBuf {
        self.path().join(kind.get_dir_name()).join(name)
    }

    fn read_note(&self, kind: NoteKind, name: &str) -> Result<(Note, String)> {
        let path = self.get_note_path(kind, name);
        let is_too_large = path.metadata().is_ok_and(|metadata| metadata.len() > note::MAX_BYTES as u64);
        if is_too_large {
            return Err(note::create_size_error().with_context(path.display()));
        }
        let text = self.get_dir(kind)?.read(name)?;
        let text = text.ok_or_else(|| {
            Error::not_found(format!("{} was deleted while it was being read", path.display()))
                .with_hint("run the command again")
        })?;
        Ok((Note::parse(kind, path, &text)?, text))
    }
}
