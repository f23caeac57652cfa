//! The `.work/` directory of a project, and the threads in it.

use std::path::{Path, PathBuf};

use jiff::ZonedDateTime;
use serde::Serialize;

use super::{BRIEF_FILE, LOG_FILE, PROTOCOL_FILE, Slug};
use crate::document::paths::serialize_lossy;
use crate::document::{Dir, encoding, slug};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::text::{format_truncated_list, quote_for_shell, truncate_to_bytes};
use crate::workspace::{Environment, Project};

const THREADS_DIR: &str = ".work";
const TIMESTAMP_PATTERN: &str = "00000000-000000-";
const PROTOCOL_TEXT: &str = include_str!("PROTOCOL.md");
const MAX_SLUG_WORDS: usize = 8;

pub struct ThreadStore {
    dir: Dir,
}

#[derive(Clone, Debug)]
pub struct Thread {
    pub(super) dir: Dir,
    name: String,
}

#[derive(Clone, Debug, Default)]
pub struct NewThreadRequest {
    /// A slug, or a description from which the slug is derived and which is the default for `request`.
    pub name: String,
    pub slug: Option<Slug>,
    pub request: Option<String>,
    pub context: Option<String>,
    pub outputs: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct OpenThreadResult {
    pub slug: String,
    #[serde(serialize_with = "serialize_lossy")]
    pub path: PathBuf,
    /// False if the thread already existed.
    #[serde(rename = "created")]
    pub is_new: bool,
    /// Whether the request had text that the existing brief lacked, and that text was appended to the brief.
    #[serde(rename = "brief_differs")]
    pub is_brief_extended: bool,
}

impl ThreadStore {
    /// Returns the store of `project`. It is in the primary checkout, so removing a worktree never removes a thread.
    pub fn from_project(project: &Project) -> Result<Self> {
        Ok(Self { dir: Dir::from_root(&project.layout_root).resolve_child(THREADS_DIR)? })
    }

    /// Returns the threads, oldest first.
    pub fn list_threads(&self) -> Result<Vec<Thread>> {
        Ok(self.dir.list_subdirectories()?.into_iter().filter_map(Thread::from_dir).collect())
    }

    /// Returns the thread whose slug or directory name is exactly `name`.
    pub fn require_thread(&self, name: &str) -> Result<Thread> {
        self.find_thread(name)?.ok_or_else(|| {
            Error::not_found(format!("{} has no thread `{name}`", self.dir.path().display())).with_hint(
                "`git internos thread list` lists the threads, and `git internos thread new SLUG` creates one",
            )
        })
    }

    fn find_thread(&self, name: &str) -> Result<Option<Thread>> {
        let mut matches = self.list_threads()?;
        matches.retain(|thread| thread.get_slug() == name || thread.name == name);
        if matches.len() > 1 {
            let names = format_truncated_list(matches.iter().map(|thread| &thread.name));
            return Err(Error::refused(format!("several threads have the slug `{name}`"))
                .with_hint(format!("pass the full directory name of one: {names}")));
        }
        Ok(matches.pop())
    }

    /// Creates the thread, or opens the one with the same slug and appends the text that its brief lacks.
    pub fn open_or_create_thread(&self, options: &NewThreadRequest, now: &ZonedDateTime) -> Result<OpenThreadResult> {
        let (slug, is_shortened) = options.derive_slug()?;
        add_git_exclude(self.dir.path())?;
        let lock = self.dir.lock()?;
        if let Some(thread) = self.find_thread(&slug)? {
            let brief = thread.read_brief()?;
            let is_missing = |text: &str| !brief.contains(&*encoding::decode_text(text));
            let missing_sections = options.list_sections().into_iter().filter(|(_, text)| text.is_some_and(is_missing));
            let additions: String =
                missing_sections.map(|(heading, text)| format_section(&format!("{heading} (added)"), text)).collect();
            let is_brief_extended = !additions.is_empty();
            if is_shortened && options.get_request_text().is_some_and(is_missing) {
                return Err(Error::refused(format!(
                    "the description yields the slug `{slug}`, which a thread with a different request already uses"
                ))
                .with_hint(format!(
                    "pass another slug with --slug, or resume with `git internos thread new {}`",
                    quote_for_shell(&slug)
                )));
            }
            if is_brief_extended {
                thread.dir.append(BRIEF_FILE, "", &additions)?;
            }
            return Ok(OpenThreadResult {
                slug: thread.get_slug().to_owned(),
                path: thread.path().to_owned(),
                is_new: false,
                is_brief_extended,
            });
        }
        let name = format!("{}-{slug}", super::format_timestamp(now));
        lock.create_subdirectory(&name, |dir| {
            dir.write_new(BRIEF_FILE, options.render_brief(&slug))?;
            dir.write_new(LOG_FILE, format!("# Thread: {slug}\n"))?;
            dir.write_new(PROTOCOL_FILE, PROTOCOL_TEXT).map(drop)
        })?;
        let path = self.dir.path().join(name);
        Ok(OpenThreadResult { slug, path, is_new: true, is_brief_extended: false })
    }
}

/// Excludes the `.work/` directory `threads_dir` from `git status`.
fn add_git_exclude(threads_dir: &Path) -> Result<()> {
    threads_dir
        .parent()
        .map(Repo::discover)
        .transpose()?
        .flatten()
        .map_or(Ok(()), |repo| repo.exclude_directory(threads_dir))
}

impl NewThreadRequest {
    /// Returns the slug, and whether it omits words of the description.
    fn derive_slug(&self) -> Result<(String, bool)> {
        if let Some(Slug(slug)) = self.slug.clone().or(self.name.parse().ok()) {
            return Ok((slug, false));
        }
        let slug = slug::create_short_slug(&self.name, MAX_SLUG_WORDS);
        let is_path = self.name.contains('/') && !self.name.contains(char::is_whitespace);
        if slug.is_empty() || is_path {
            return Err(Error::usage(format!(
                "expected a slug or a description, found `{}`",
                truncate_to_bytes(&self.name, 80)
            ))
            .with_hint("use a slug such as `fix-login`, or add --slug"));
        }
        let count_alphanumerics = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
        let is_shortened = count_alphanumerics(&slug) < count_alphanumerics(&self.name);
        Ok((slug, is_shortened))
    }

    fn get_request_text(&self) -> Option<&str> {
        let is_description = self.slug.is_some() || self.name.parse::<Slug>().is_err();
        self.request.as_deref().or(is_description.then_some(&self.name))
    }

    /// Returns the headings of a brief, each with its text from this request.
    fn list_sections(&self) -> [(&str, Option<&str>); 3] {
        [
            ("Request", self.get_request_text()),
            ("Context", self.context.as_deref()),
            ("Expected outputs", self.outputs.as_deref()),
        ]
    }

    fn render_brief(&self, slug: &str) -> String {
        let sections = self.list_sections().map(|(heading, text)| format_section(heading, text));
        format!("# Brief: {slug}\n{}", sections.concat())
    }
}

fn format_section(heading: &str, text: Option<&str>) -> String {
    match text {
        Some(text) => format!("\n## {heading}\n\n{text}{}", if text.ends_with('\n') { "" } else { "\n" }),
        None => format!("\n## {heading}\n"),
    }
}

impl Thread {
    /// Resolves `name` in `environment`. `name` is a slug, a directory name, or a path to the directory.
    pub fn find_by_name(environment: &Environment, name: &str) -> Result<Self> {
        if !name.contains('/') {
            return ThreadStore::from_project(environment.get_project()?)?.require_thread(name);
        }
        let path = environment.cwd.join(name);
        let threads_dir = path.parent().filter(|threads_dir| threads_dir.ends_with(THREADS_DIR));
        let root_and_name =
            threads_dir.and_then(|threads_dir| threads_dir.parent()?.canonicalize().ok()).zip(path.file_name());
        let dir = root_and_name
            .map(|(project_root, name)| Dir::from_root(project_root).resolve_child(Path::new(THREADS_DIR).join(name)))
            .transpose()?;
        dir.filter(Dir::exists).and_then(Self::from_dir).ok_or_else(|| {
            Error::not_found(format!("{} is not a thread's directory", path.display()))
                .with_hint("`git internos thread list` lists the threads")
        })
    }

    /// Adds the git exclude and `PROTOCOL.md` to a manually created thread. Both are optional, so errors are ignored.
    pub(super) fn ensure_support_files(&self) {
        let _ = self.path().parent().map(add_git_exclude);
        if self.path().join(PROTOCOL_FILE).symlink_metadata().is_err() {
            let _ = self.dir.write_new(PROTOCOL_FILE, PROTOCOL_TEXT);
        }
    }

    fn from_dir(dir: Dir) -> Option<Self> {
        let name = dir.get_name();
        let matches_pattern = |(byte, pattern_byte): (u8, u8)| {
            if pattern_byte == b'0' { byte.is_ascii_digit() } else { byte == pattern_byte }
        };
        let has_timestamp =
            name.len() > TIMESTAMP_PATTERN.len() && name.bytes().zip(TIMESTAMP_PATTERN.bytes()).all(matches_pattern);
        has_timestamp.then_some(Self { dir, name })
    }

    pub fn get_slug(&self) -> &str {
        &self.name[TIMESTAMP_PATTERN.len()..]
    }

    pub fn get_timestamp(&self) -> &str {
        &self.name[..TIMESTAMP_PATTERN.len() - 1]
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn read_brief(&self) -> Result<String> {
        Ok(self.dir.read(BRIEF_FILE)?.unwrap_or_default())
    }

    /// Reads `thread.md` under the lock, so that no append is in progress, for [`super::ThreadLog::parse`].
    pub fn read_log(&self) -> Result<String> {
        let _lock = self.dir.lock()?;
        self.read_log_locked()
    }

    pub(super) fn read_log_locked(&self) -> Result<String> {
        let bytes = self.dir.read_bytes(LOG_FILE)?.unwrap_or_default();
        let raw_text = String::from_utf8(bytes).or_else(|error| {
            let lossy_text = String::from_utf8_lossy(error.as_bytes()).into_owned();
            // A killed writer may have truncated a multi-byte character. Any other invalid UTF-8 is an error.
            let is_valid_or_truncated = |chunk: std::str::Utf8Chunk| matches!(chunk.invalid(), [] | [0xc2..=0xf4, ..]);
            if error.as_bytes().utf8_chunks().all(is_valid_or_truncated) {
                Ok(lossy_text)
            } else {
                self.dir.read_raw_text(LOG_FILE).map(|_| lossy_text)
            }
        })?;
        encoding::reject_cr_endings(&self.path().join(LOG_FILE), &raw_text).map(|()| raw_text)
    }
}
