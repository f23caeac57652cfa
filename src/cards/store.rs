//! The directory of cards and sessions.

use std::path::Path;

use rayon::prelude::*;

use crate::document::front_matter::FrontMatter;
use crate::document::{Dir, lines};
use crate::error::{Error, Result};
use crate::settings::{SettingKey, Settings};
use crate::workspace::layout::resolve_user_dir;

pub const WORK_DIR: SettingKey = SettingKey::new(
    "internos.workDir",
    "~/.work",
    "The directory of cards and sessions: an absolute path, or one that starts with ~/.",
)
.with_user_only_scope();

pub(super) const ARCHIVE_DIR: &str = "archive";

#[derive(Clone, Debug)]
pub struct CardStore {
    pub(super) root: Dir,
    pub(super) cards: Dir,
    pub(super) sessions: Dir,
}

/// The items that were read successfully, and an error for each unreadable file.
#[derive(Clone, Debug)]
pub struct Listing<T> {
    pub items: Vec<T>,
    pub errors: Vec<Error>,
}

impl CardStore {
    /// Creates the store for the directory that `settings` specifies, without accessing any file.
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        Ok(Self::new(&resolve_user_dir(settings, &WORK_DIR)?))
    }

    pub fn new(root: &Path) -> Self {
        // `root` belongs to the user, so `cards/` and `sessions/` may be symlinks, for example into a notes vault.
        Self {
            root: Dir::from_root(root),
            cards: Dir::from_root(root.join("cards")),
            sessions: Dir::from_root(root.join("sessions")),
        }
    }

    pub fn cards_dir(&self) -> &Path {
        self.cards.path()
    }

    pub fn sessions_dir(&self) -> &Path {
        self.sessions.path()
    }

    /// The file stems of the unarchived cards.
    pub fn list_card_names(&self) -> Result<Vec<String>> {
        Ok(list_markdown_files(&self.cards)?.iter().map(|name| get_file_stem(name).to_owned()).collect())
    }

    /// The file stems of the unarchived sessions.
    pub fn list_session_names(&self) -> Result<Vec<String>> {
        Ok(list_markdown_files(&self.sessions)?.iter().map(|name| get_file_stem(name).to_owned()).collect())
    }
}

/// Returns the Markdown file names in `dir` in numeric order, so that 1000 follows 999.
pub(super) fn list_markdown_files(dir: &Dir) -> Result<Vec<String>> {
    let mut names = dir.list_markdown_files()?;
    names.sort_by_key(|name| name.bytes().take_while(u8::is_ascii_digit).count());
    Ok(names)
}

/// The name of a Markdown file without its extension.
pub(super) fn get_file_stem(file_name: &str) -> &str {
    file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem)
}

/// Parses the front matter, which every card and session must have. The error hint lists `expected_keys`.
pub(super) fn require_front_matter(path: &Path, text: &str, expected_keys: &str) -> Result<FrontMatter> {
    let front_matter = FrontMatter::parse(text).map_err(|error| error.with_context(path.display()))?;
    if lines::find_front_matter(text).is_none() {
        return Err(Error::failed(format!("{} has no front matter", path.display()))
            .with_hint(format!("add {expected_keys} between two `---` lines at the start of the file")));
    }
    Ok(front_matter)
}

/// Calls `read` with the name of each Markdown file in `dir`, and collects the `Some` results and the errors.
pub(super) fn read_markdown_files<T: Send>(
    dir: &Dir,
    read: impl Fn(&str) -> Result<Option<T>> + Sync,
) -> Result<Listing<T>> {
    /// Below this file count, starting threads costs more time than it saves.
    const PARALLEL_THRESHOLD: usize = 400;
    let names = list_markdown_files(dir)?;
    let read = |name: &String| read(name).transpose();
    let results: Vec<Result<T>> = if names.len() < PARALLEL_THRESHOLD {
        names.iter().filter_map(read).collect()
    } else {
        names.par_iter().filter_map(read).collect()
    };
    let mut listing = Listing { items: Vec::with_capacity(results.len()), errors: Vec::new() };
    for result in results {
        match result {
            Ok(item) => listing.items.push(item),
            Err(error) => listing.errors.push(error),
        }
    }
    Ok(listing)
}
