//! The FTS5 index. It is derived data: every query updates the index first, and deleting it changes no result.

use std::collections::HashMap;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, params};

use super::{KnowledgeStore, NoteKind, note, tokenizer};
use crate::document::Dir;
use crate::document::paths::is_markdown;
use crate::error::{Error, PathContext, Result, ignore_not_found};

const INDEX_DIR: &str = ".index";
/// The index's file name. It must change whenever the schema or the indexed content changes.
const INDEX_FILE: &str = "search-2.db";

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, kind, name, stamp, words, invalidated);
    CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(
        title, body, tokenize = 'porter unicode61 remove_diacritics 2', content = '', contentless_delete = 1);
    PRAGMA temp_store = MEMORY;
    CREATE VIRTUAL TABLE temp.asked USING fts5(phrase, tokenize = 'porter unicode61 remove_diacritics 2');
    CREATE VIRTUAL TABLE temp.stems USING fts5vocab(temp, asked, instance);";

/// A fingerprint that matches no file, so that the next query indexes the file again.
const INVALID_FINGERPRINT: i64 = 0;

pub struct IndexedNote<'a> {
    pub row_id: i64,
    pub kind: NoteKind,
    pub name: &'a str,
    pub word_count: u32,
    pub is_invalidated: bool,
}

pub struct SearchIndex<'a> {
    db: Connection,
    /// The indexed notes, sorted by `row_id`.
    pub notes: Vec<IndexedNote<'a>>,
    /// The errors of the unreadable files, which are not searched.
    pub read_errors: Vec<Error>,
}

/// The current state of a note's file.
struct NoteFile {
    kind: NoteKind,
    name: String,
    fingerprint: i64,
}

impl KnowledgeStore {
    /// Updates the index, and runs `search` on it.
    pub(super) fn with_index<T: Default>(&self, search: impl Fn(&SearchIndex) -> rusqlite::Result<T>) -> Result<T> {
        let files = self.list_note_files()?;
        if files.is_empty() && !self.path().join(INDEX_DIR).exists() {
            return Ok(T::default());
        }
        let run_search = |db: rusqlite::Result<Connection>| search(&SearchIndex::open_and_refresh(db?, self, &files)?);
        let search_on_disk = || {
            let dir = self.create_index_dir().ok()?;
            let _lock = dir.lock().ok()?;
            let path = dir.path().join(INDEX_FILE);
            let open_and_search = || run_search(Connection::open(Some(&path).filter(|path| !path.is_symlink())?)).ok();
            open_and_search().or_else(|| fs::remove_file(&path).ok().and_then(|()| open_and_search()))
        };
        // If the index is not writable, as in an agent's sandbox, build it in memory: slower, with the same results.
        search_on_disk().map_or_else(|| run_search(Connection::open_in_memory()), Ok).map_err(|cause| {
            Error::from_cause(&cause)
                .with_context("cannot search")
                .with_hint(format!("delete {}", self.path().join(INDEX_DIR).display()))
        })
    }

    fn create_index_dir(&self) -> Result<Dir> {
        let dir = self.root.resolve_child(INDEX_DIR)?;
        // Mode 0700, since the index contains words from files that may be private.
        if DirBuilder::new().mode(0o700).create(dir.path()).is_ok() {
            dir.write_new(".gitignore", "*\n")?;
        }
        Ok(dir)
    }

    fn list_note_files(&self) -> Result<Vec<NoteFile>> {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let mut files = Vec::new();
        for kind in NoteKind::ALL {
            let dir = self.get_dir(kind)?;
            for entry in ignore_not_found(fs::read_dir(dir.path())).with_path("list", dir.path())?.into_iter().flatten()
            {
                let entry = entry.with_path("list", dir.path())?;
                let Some(name) = entry.file_name().into_string().ok().filter(|name| is_markdown(name)) else {
                    continue;
                };
                let metadata = entry.metadata().and_then(|link_metadata| {
                    if link_metadata.is_symlink() { entry.path().metadata() } else { Ok(link_metadata) }
                });
                if !metadata.as_ref().is_ok_and(fs::Metadata::is_dir) {
                    files.push(NoteFile {
                        kind,
                        name,
                        fingerprint: metadata
                            .map_or(INVALID_FINGERPRINT, |metadata| compute_fingerprint(&metadata, now)),
                    });
                }
            }
        }
        Ok(files)
    }
}

/// Returns a metadata hash that changes whenever the file does, even if an edit keeps its size and restores its mtime.
fn compute_fingerprint(metadata: &fs::Metadata, now: Duration) -> i64 {
    let ctime = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    // A second edit within one tick of the filesystem's clock would not be detected.
    let resolution = Duration::from_millis(if metadata.ctime_nsec() == 0 { 2000 } else { 20 });
    if ctime.abs_diff(now) < resolution {
        return INVALID_FINGERPRINT;
    }
    let mut hasher = DefaultHasher::new();
    (ctime, metadata.mtime(), metadata.mtime_nsec(), metadata.len(), metadata.ino()).hash(&mut hasher);
    hasher.finish() as i64 | 1
}

impl<'a> SearchIndex<'a> {
    fn open_and_refresh(db: Connection, knowledge: &KnowledgeStore, files: &'a [NoteFile]) -> rusqlite::Result<Self> {
        db.execute_batch(SCHEMA)?;
        let filter_files = |kind| files.iter().filter(move |file| file.kind == kind).map(|file| (&*file.name, file));
        let mut unindexed_files: [HashMap<&str, &NoteFile>; 2] = NoteKind::ALL.map(|kind| filter_files(kind).collect());
        let (mut notes, mut stale_ids, mut changed_files) = (Vec::with_capacity(files.len()), Vec::new(), Vec::new());
        let mut statement = db.prepare("SELECT id, kind, name, stamp, words, invalidated FROM notes ORDER BY id")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let (id, fingerprint): (i64, i64) = (row.get(0)?, row.get(3)?);
            let kind = if row.get(1)? { NoteKind::Spike } else { NoteKind::Fact };
            let file = unindexed_files[kind as usize].remove(row.get_ref(2)?.as_str()?);
            match file.filter(|file| file.fingerprint == fingerprint && fingerprint != INVALID_FINGERPRINT) {
                Some(file) => notes.push(IndexedNote {
                    row_id: id,
                    kind,
                    name: &file.name,
                    word_count: row.get(4)?,
                    is_invalidated: row.get(5)?,
                }),
                None => {
                    stale_ids.push(id);
                    changed_files.extend(file);
                }
            }
        }
        drop(rows);
        drop(statement);
        changed_files.extend(unindexed_files.into_iter().flat_map(HashMap::into_values));
        let mut index = Self { db, notes, read_errors: Vec::new() };
        if !stale_ids.is_empty() || !changed_files.is_empty() {
            changed_files.sort_unstable_by_key(|file| (file.kind, &file.name));
            index.update(knowledge, &stale_ids, &changed_files)?;
        }
        Ok(index)
    }

    fn update(
        &mut self,
        knowledge: &KnowledgeStore,
        stale_ids: &[i64],
        changed_files: &[&'a NoteFile],
    ) -> rusqlite::Result<()> {
        let db = self.db.transaction()?;
        for id in stale_ids {
            db.prepare_cached("DELETE FROM notes WHERE id = ?")?.execute([id])?;
            db.prepare_cached("DELETE FROM texts WHERE rowid = ?")?.execute([id])?;
        }
        for NoteFile { kind, name, fingerprint } in changed_files {
            let Ok((note, text)) = knowledge.read_note(*kind, name).map_err(|error| self.read_errors.push(error))
            else {
                continue;
            };
            let id = note.id.map_or_default(|id| id.to_string());
            let title = format!("{id} {} {}", note.title, note.tags.join(" "));
            let body = note::extract_indexable_text(&text);
            let body = tokenizer::separate_unspaced_chars(&body);
            let (word_count, is_invalidated) = (body.split_whitespace().count() as u32, note.is_invalidated());
            let row = self.notes.last().map_or(1, |last| last.row_id + 1);
            db.prepare_cached("INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?)")?.execute(params![
                row,
                *kind == NoteKind::Spike,
                name,
                fingerprint,
                word_count,
                is_invalidated
            ])?;
            db.prepare_cached("INSERT INTO texts (rowid, title, body) VALUES (?, ?, ?)")?.execute(params![
                row,
                tokenizer::append_name_words(&tokenizer::separate_unspaced_chars(&title)),
                tokenizer::append_name_words(&body)
            ])?;
            self.notes.push(IndexedNote { row_id: row, kind: *kind, name, word_count, is_invalidated });
        }
        db.commit()
    }

    /// Returns the tokenizer's stems for each of `phrases`, so that `token` and `tokens` count as one word.
    pub fn compute_stems(&self, phrases: &[String]) -> rusqlite::Result<Vec<String>> {
        let db = self.db.unchecked_transaction()?;
        for (row, phrase) in (0..).zip(phrases) {
            db.prepare_cached("INSERT INTO asked (rowid, phrase) VALUES (?, ?)")?.execute(params![row, phrase])?;
        }
        let mut stems = vec![String::new(); phrases.len()];
        let mut statement = db.prepare("SELECT doc, term FROM stems ORDER BY doc, offset")?;
        for token in statement.query_map([], |row| Ok((row.get::<_, u32>(0)?, row.get::<_, String>(1)?)))? {
            let (row, term) = token?;
            stems[row as usize].extend([&term, " "]);
        }
        Ok(stems)
    }

    /// Returns the indexes in [`Self::notes`] of the notes that match the FTS5 `query`.
    pub fn find_matches(&self, query: &str) -> rusqlite::Result<Vec<usize>> {
        let mut statement = self.db.prepare_cached("SELECT rowid FROM texts(?)")?;
        let find_index = |row: i64| self.notes.binary_search_by_key(&row, |note| note.row_id).ok();
        statement.query_map([query], |row| row.get(0).map(find_index))?.filter_map(Result::transpose).collect()
    }
}
