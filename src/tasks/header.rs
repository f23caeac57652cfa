//! The front matter: the id counter and the time of the last change.

use std::ops::Range;

use super::entries::{EntrySyntax, iterate_lines, parse_entries};
use super::values;
use crate::document::lines;

#[derive(Clone, Debug)]
pub struct TaskFileHeader {
    /// The byte range of the YAML, if the file has front matter.
    pub yaml_span: Option<Range<usize>>,
    pub body_start: usize,
    /// Whether the front matter has a key that only a task file has.
    pub has_tick_keys: bool,
    /// The prefix of the task ids, in upper case.
    pub prefix: String,
    /// This field and `updated` each contain the value's text and byte range.
    pub next_id: Option<(String, Range<usize>)>,
    pub updated_field: Option<(String, Range<usize>)>,
}

impl TaskFileHeader {
    pub fn parse(source: &str) -> Self {
        let yaml_span = lines::find_front_matter(source);
        let entries = yaml_span.clone().map_or_default(|span| parse_entries(source, span, EntrySyntax::Yaml));
        let find_value = |key: &str| {
            let entry = entries.iter().find(|entry| {
                let label = source[entry.span.start + entry.line_prefix.len()..entry.value_start]
                    .trim_matches(|c: char| !c.is_alphanumeric());
                label.replace([' ', '-'], "_").eq_ignore_ascii_case(key)
            })?;
            let span = entry.value_start..entry.value_start + entry.get_inline_value().len();
            Some((values::parse_scalar(entry.raw_value).unwrap_or_default().into_owned(), span))
        };
        let (prefix, next_id) = (find_value("id_prefix"), find_value("next_id"));
        let find_body_start = |yaml_span: &Range<usize>| {
            iterate_lines(source, yaml_span.end..source.len()).next().map(|(offset, line)| offset + line.len())
        };
        Self {
            body_start: yaml_span.as_ref().and_then(find_body_start).unwrap_or(0),
            has_tick_keys: prefix.is_some()
                || next_id.is_some()
                || find_value("default_workflow").is_some()
                || (find_value("schema_version").is_some() && find_value("project").is_some()),
            prefix: prefix
                .map(|(text, _)| text.to_ascii_uppercase())
                .filter(|text| !text.is_empty())
                .unwrap_or_else(|| "TASK".into()),
            next_id,
            updated_field: find_value("updated"),
            yaml_span,
        }
    }

    /// Returns the text of a new TICK.md with no agents and no tasks.
    pub fn format_new_file(project: &str, now: &str, next_id: u64) -> String {
        format!(
            "---\nproject: {}\nschema_version: \"1.0\"\ncreated: {now}\nupdated: {now}\n\
             default_workflow: [backlog, todo, in_progress, review, done]\nid_prefix: TASK\nnext_id: {next_id}\n---\n",
            values::format_scalar(project)
        )
    }
}
