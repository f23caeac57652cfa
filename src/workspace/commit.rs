//! The preconditions and the message of a commit of state files. Messages satisfy commitlint's conventional rules for
//! any user-supplied text.

use super::{Project, Workstream, files};
use crate::error::{Error, Result};
use crate::git::{self, Repo};
use crate::settings::SettingKey;
use crate::text::quote_for_shell;

pub const COMMIT_PREFIX: SettingKey = SettingKey::new(
    "internos.commitPrefix",
    "chore(internos): ",
    "The start of the subject of every commit of state files. An empty value means no prefix.",
);

/// The limit of commitlint's `header-max-length` and `body-max-line-length` rules, in UTF-16 code units.
const MAX_LINE_LENGTH: usize = 100;
const BODY_WIDTH: usize = 72;

impl Workstream {
    /// Returns `home` after validating that the workstream can be committed in it.
    pub fn ensure_committable<'a>(&self, home: Option<&'a Repo>) -> Result<&'a Repo> {
        let home = home.ok_or_else(|| {
            Error::failed(format!("{} is not in a git repository", self.project.root().display()))
                .with_hint("run `git init` there, or omit --commit")
        })?;
        let status_path = self.path().join(files::STATUS);
        if home.is_ignored(&status_path)? {
            let command =
                format!("git -C {} check-ignore -v --no-index {}", quote_for_shell(self.path()), files::STATUS);
            return Err(Error::failed(format!("git ignores {}", status_path.display()))
                .with_hint(format!("`{command}` prints the rule; change it, or omit --commit")));
        }
        git::state_commit::ensure_can_commit(home).map_err(|error| error.with_hint("or omit --commit"))?;
        Ok(home)
    }
}

impl Project {
    /// The message of a commit of this project's files in `repo`. A subject that is too long is truncated, and repeated
    /// in the body.
    pub fn format_commit_message(&self, repo: &Repo, subject: &str) -> Result<String> {
        Ok(format_message(self.load_settings(Some(repo))?.get_string(&COMMIT_PREFIX).unwrap_or_default(), subject))
    }
}

/// Joins `prefix` and `subject` with one space, since git config strips a trailing space from an unquoted value.
fn format_message(prefix: &str, subject: &str) -> String {
    // commitlint's `subject-case` rejects an upper-case start. Prepend a verb, since a workstream's name must keep its
    // spelling.
    let needs_verb = !prefix.trim().is_empty() && !subject.starts_with(|c: char| c.is_ascii_lowercase());
    let words = prefix.split_whitespace().chain(needs_verb.then_some("update")).chain(subject.split_whitespace());
    let header = words.collect::<Vec<_>>().join(" ");
    let header = header.trim_end_matches(['.', ' ']);
    if count_utf16_units(header) <= MAX_LINE_LENGTH {
        return header.to_owned();
    }
    let truncated_header = truncate_to_length(header, MAX_LINE_LENGTH - 1).trim_end();
    format!("{truncated_header}…\n\n{}", wrap_text(subject))
}

fn count_utf16_units(text: &str) -> usize {
    text.encode_utf16().count()
}

fn truncate_to_length(text: &str, max_length: usize) -> &str {
    let mut length = 0;
    let end = text.char_indices().find(|(_, c)| {
        length += c.len_utf16();
        length > max_length
    });
    &text[..end.map_or(text.len(), |(index, _)| index)]
}

/// Wraps `text` at spaces. A word is split only if it is longer than [`MAX_LINE_LENGTH`].
fn wrap_text(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for mut word in text.split_whitespace() {
        match lines.last_mut().filter(|line| count_utf16_units(line) + 1 + count_utf16_units(word) <= BODY_WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => {
                while !word.is_empty() {
                    let part = truncate_to_length(word, MAX_LINE_LENGTH);
                    lines.push(part.to_owned());
                    word = &word[part.len()..];
                }
            }
        }
    }
    lines.join("\n")
}
