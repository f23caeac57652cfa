//! Prints all output: results to stdout and other messages to stderr. Terminal control characters in text are escaped.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use clap::ValueEnum;
use serde::Serialize;

use super::ExitStatus;
use super::table::Table;
use crate::diagnostic::{Diagnostic, Reason};
use crate::error::{Error, ErrorKind, Result};
use crate::text::{escape_control_chars, is_printable, is_terminal_control};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub struct Ui;

impl Ui {
    pub fn is_terminal(&self) -> bool {
        io::stdout().is_terminal()
    }

    /// Returns whether stdout uses color.
    pub fn get_color_choice(&self) -> anstream::ColorChoice {
        anstream::AutoStream::choice(&io::stdout())
    }

    /// Prints `value` as JSON, or as the text that `render_text` returns.
    pub fn print_result<T: Serialize + ?Sized>(
        &self,
        format: Format,
        value: &T,
        render_text: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        match format {
            Format::Json => self.print_json(value),
            Format::Text => self.print_text(&render_text(value)),
        }
    }

    /// Prints `value` as JSON, or only `path`, byte for byte if stdout is not a terminal.
    pub fn print_path_result(&self, format: Format, value: &impl Serialize, path: &Path) -> Result<()> {
        match format {
            Format::Json => self.print_json(value),
            Format::Text => self.print_path(path),
        }
    }

    /// Prints `rows` as JSON or as a table. An empty table is replaced by the note `empty_message`.
    pub fn print_list<T: Serialize>(
        &self,
        format: Format,
        rows: &[T],
        empty_message: &str,
        build_table: impl FnOnce(&[T]) -> Table,
    ) -> Result<()> {
        match format {
            Format::Json => self.print_json(rows),
            Format::Text if rows.is_empty() => {
                self.print_note(empty_message);
                Ok(())
            }
            Format::Text => self.print_table(&build_table(rows)),
        }
    }

    /// Prints `text` with a trailing newline. Empty text prints nothing.
    pub fn print_text(&self, text: &str) -> Result<()> {
        let line_ending = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        self.write_bytes(format!("{}{line_ending}", escape_control_chars(text)).as_bytes())
    }

    pub fn print_json<T: Serialize + ?Sized>(&self, value: &T) -> Result<()> {
        let json = serde_json::to_string_pretty(value)
            .map_err(|cause| Error::failed(format!("cannot write JSON: {cause}")).with_hint("use --format text"))?;
        if is_printable(&json) {
            return self.write_bytes((json + "\n").as_bytes());
        }
        // JSON does not escape DEL, C1 or bidi control characters.
        let mut escaped_json = String::with_capacity(json.len() + 1);
        for segment in json.split_inclusive(is_terminal_control) {
            match segment.chars().next_back().filter(|last_char| is_terminal_control(*last_char)) {
                Some(last_char) => escaped_json.extend([
                    &segment[..segment.len() - last_char.len_utf8()],
                    &format!("\\u{:04x}", last_char as u32),
                ]),
                None => escaped_json.push_str(segment),
            }
        }
        escaped_json.push('\n');
        self.write_bytes(escaped_json.as_bytes())
    }

    /// Prints `path`, byte for byte if stdout is not a terminal.
    pub fn print_path(&self, path: &Path) -> Result<()> {
        if self.is_terminal() {
            return self.print_text(&path.to_string_lossy());
        }
        self.write_bytes(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())
    }

    /// Prints a table, with color on a terminal.
    pub fn print_table(&self, table: &Table) -> Result<()> {
        self.write_bytes(table.render(self.get_color_choice()).as_bytes())
    }

    /// Writes and flushes `bytes` unmodified. The caller is responsible for escaping control characters.
    pub fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|cause| match cause.kind() {
            io::ErrorKind::BrokenPipe => Error::new(ErrorKind::ClosedPipe, "the output was closed"),
            _ => Error::from_cause(&cause).with_context("cannot write the output"),
        })
    }

    /// Prints a progress or informational message to stderr.
    pub fn print_note(&self, message: impl Display) {
        self.print_labeled(None, message);
    }

    pub fn print_warning(&self, message: impl Display) {
        self.print_labeled(Some(("warning", AnsiColor::Yellow)), message);
    }

    pub fn print_hint(&self, message: impl Display) {
        self.print_labeled(Some(("hint", AnsiColor::Cyan)), message);
    }

    pub fn print_error(&self, error: &Error) {
        if error.kind != ErrorKind::ClosedPipe {
            self.print_labeled(Some(("error", AnsiColor::Red)), error);
            error.hints.iter().for_each(|hint| self.print_hint(hint));
        }
    }

    /// Prints a non-fatal `error` as a warning, with its hints.
    pub fn print_error_as_warning(&self, error: &Error) {
        self.print_warning(error);
        error.hints.iter().for_each(|hint| self.print_hint(hint));
    }

    /// Prints `diagnostic` as a warning, with its hint.
    pub fn print_diagnostic(&self, diagnostic: &Diagnostic<impl Reason>) {
        self.print_warning(diagnostic);
        if let Some(hint) = diagnostic.format_hint() {
            self.print_hint(hint);
        }
    }

    /// Prints clap's help or usage error, which may quote the user's arguments.
    pub(super) fn print_usage(&self, usage: &clap::Error) -> ExitStatus {
        let plain_text = usage.render().to_string();
        let has_control_chars = std::env::args_os().any(|arg| arg.to_string_lossy().contains(is_terminal_control));
        if usage.use_stderr() && has_control_chars {
            self.print_note(plain_text.trim_end());
        } else {
            // A write error cannot be reported, since the stream is unusable.
            let _ = usage.print();
        }
        ExitStatus(if usage.use_stderr() { ErrorKind::Usage.get_exit_code() } else { 0 })
    }

    fn print_labeled(&self, label: Option<(&str, AnsiColor)>, message: impl Display) {
        let label = label.map_or(String::new(), |(word, color)| {
            let style = Style::new().bold().fg_color(Some(color.into()));
            format!("{style}{word}:{style:#} ")
        });
        let line = format!("{label}{}\n", escape_control_chars(&message.to_string()));
        // A write error cannot be reported, since stderr is unusable.
        let _ = anstream::stderr().write_all(line.as_bytes());
    }
}
