//! A problem that a command reports without failing: a typed reason, a severity and a location.

use std::fmt;
use std::path::PathBuf;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::text::{indent_lines, quote_for_shell};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Blocks the operation that was checked, or needs action before work can continue.
    Error,
    Warning,
    /// Informational. It never changes an exit code.
    Notice,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Notice => "notice",
        }
    }
}

/// How a [`Diagnostic`] is serialized. The shapes differ between commands and are part of their JSON contract.
#[derive(Clone, Copy, Debug)]
pub enum JsonShape {
    /// An object with `code_key`, `path`, `line`, `message` and `remedy`. A key whose value is `None` is omitted.
    Object { code_key: Option<&'static str> },
    /// The string that [`Diagnostic::to_single_line`] returns.
    SingleLine,
}

/// The cause of a [`Diagnostic`], as data. Its `Display` implementation writes the message.
pub trait Reason: fmt::Display {
    const JSON_SHAPE: JsonShape = JsonShape::Object { code_key: Some("code") };

    /// Returns the stable identifier that scripts match on.
    fn get_code(&self) -> &'static str;

    fn get_severity(&self) -> Severity {
        Severity::Warning
    }

    /// Returns the user's next step. `program` is the prefix of each suggested command, such as `git internos`.
    fn format_hint(&self, program: &str) -> Option<String>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic<R> {
    pub reason: R,
    pub severity: Severity,
    pub path: Option<PathBuf>,
    /// The 1-based line number.
    pub line: Option<usize>,
    /// The directory in which the hint's commands must run, if it is not the caller's working directory.
    pub hint_dir: Option<PathBuf>,
}

impl<R: Reason> Diagnostic<R> {
    pub fn new(reason: R) -> Self {
        Self { severity: reason.get_severity(), reason, path: None, line: None, hint_dir: None }
    }

    #[must_use]
    pub fn with_path(self, path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    #[must_use]
    pub fn with_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    pub fn format_hint(&self) -> Option<String> {
        let directory_option = self.hint_dir.as_ref().map_or_default(|dir| format!(" -C {}", quote_for_shell(dir)));
        self.reason.format_hint(&format!("git{directory_option} internos"))
    }

    /// Formats `PATH:LINE: MESSAGE; HINT`.
    pub fn to_single_line(&self) -> String {
        format!("{self}{}", self.format_hint().map_or_default(|hint| format!("; {hint}")))
    }

    /// Formats an entry of a report: `PATH:LINE: SEVERITY: MESSAGE [CODE]`, then the hint on indented lines.
    pub fn render(&self) -> String {
        let (location, reason) = (self.format_location(), &self.reason);
        let hint = self.format_hint().filter(|hint| !hint.is_empty());
        let hint_lines = hint.map_or_default(|hint| indent_lines(&format!("remedy: {hint}"), "  "));
        format!("{location}{}: {reason} [{}]\n{hint_lines}", self.severity.as_str(), reason.get_code())
    }

    fn format_location(&self) -> String {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => format!("{}:{line}: ", path.display()),
            (Some(path), None) => format!("{}: ", path.display()),
            (None, Some(line)) => format!("line {line}: "),
            (None, None) => String::new(),
        }
    }
}

impl<R: Reason> fmt::Display for Diagnostic<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.format_location(), self.reason)
    }
}

impl<R: Reason> Serialize for Diagnostic<R> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let JsonShape::Object { code_key } = R::JSON_SHAPE else {
            return serializer.serialize_str(&self.to_single_line());
        };
        let mut map = serializer.serialize_map(None)?;
        if let Some(code_key) = code_key {
            map.serialize_entry(code_key, self.reason.get_code())?;
        }
        if let Some(path) = &self.path {
            map.serialize_entry("path", &path.to_string_lossy())?;
        }
        if let Some(line) = self.line {
            map.serialize_entry("line", &line)?;
        }
        map.serialize_entry("message", &self.reason.to_string())?;
        if let Some(hint) = self.format_hint() {
            map.serialize_entry("remedy", &hint)?;
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct TestReason;

    impl fmt::Display for TestReason {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("the file is stale")
        }
    }

    impl Reason for TestReason {
        fn get_code(&self) -> &'static str {
            "stale"
        }

        fn format_hint(&self, program: &str) -> Option<String> {
            Some(format!("run `{program} tidy`"))
        }
    }

    #[test]
    fn json_has_location_keys_only_when_set() {
        let diagnostic = Diagnostic::new(TestReason);
        assert_eq!(
            serde_json::to_string(&diagnostic).unwrap(),
            r#"{"code":"stale","message":"the file is stale","remedy":"run `git internos tidy`"}"#
        );
        assert_eq!(
            serde_json::to_string(&diagnostic.with_path("a.md").with_line(3)).unwrap(),
            r#"{"code":"stale","path":"a.md","line":3,"message":"the file is stale","remedy":"run `git internos tidy`"}"#
        );
    }

    #[test]
    fn render_prints_location_and_quotes_hint_dir() {
        let diagnostic = Diagnostic { hint_dir: Some("my project".into()), ..Diagnostic::new(TestReason) };
        assert_eq!(
            diagnostic.with_path("a.md").with_line(3).render(),
            "a.md:3: warning: the file is stale [stale]\n  remedy: run `git -C 'my project' internos tidy`\n"
        );
    }
}
