//! Parsing and editing the chat thread ids and worktree declarations of a BRIEF.

use std::borrow::Cow;
use std::ops::Range;

use super::binding_value;
use super::reflow::{self, split_joined_fields};
use crate::document::fields::{self, Field};
use crate::document::lines::{self, Line, LineKind};
use crate::document::splice::{Splice, apply_splices};
use crate::document::{insert_lines, yaml};

const IDENTITY_KEYS: [&str; 6] = ["thread_id", "project", "workstream", "owner", "created", "last_updated"];

const ENTRY_KEYS: [&str; 3] = ["repo", "dir", "branch"];

const LIST_HEADER: &str = "worktrees:";

/// The suffix of the keys of an entry that is kept only for its notes.
const REMOVED_SUFFIX: &str = "_removed";

/// One entry of the `worktrees:` list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorktreeDeclaration {
    pub repo: Option<String>,
    /// The `dir:` value, without a leading `./` or trailing slash.
    pub dir: Option<String>,
    pub branch: Option<String>,
    pub line: usize,
    span: Range<usize>,
}

/// Whether `field`, at any position in a BRIEF, binds a thread or a worktree.
pub(super) fn is_binding_field(field: &Field) -> bool {
    parse_bound_id(field).is_some() || field.has_key("dir") || field.has_key("branch")
}

fn parse_bound_id(field: &Field) -> Option<String> {
    let is_secondary =
        || field.key.get(.."thread_id_".len()).is_some_and(|key_prefix| key_prefix.eq_ignore_ascii_case("thread_id_"));
    let prefix = if field.has_key("discord_thread_id") {
        "discord:"
    } else {
        (field.has_key("thread_id") || is_secondary()).then_some("")?
    };
    binding_value::parse_id(field, prefix)
}

/// Returns the path id `id` with the end of the workstream's name restored, if that was parsed as a note: `fix (old)`.
fn restore_name_suffix(brief: &str, id: String) -> String {
    let Some((_, id_name)) = id.split_once("/workstreams/") else { return id };
    let name = fields::find_value(brief, "workstream").unwrap_or_default();
    if binding_value::strip_note(&name) == id_name { format!("{id}{}", &name[id_name.len()..]) } else { id }
}

/// The primary id as written, which may be malformed.
pub(super) fn parse_primary_id(brief: &str) -> Option<String> {
    let brief = split_joined_fields(brief);
    let find_id = |key| parse_bound_id(&fields::find_field(&brief, key)?);
    find_id("thread_id").or_else(|| find_id("discord_thread_id")).map(|id| restore_name_suffix(&brief, id))
}

/// The primary id, else the first `thread_id_*`. It may be malformed.
pub fn parse_thread_id(brief: &str) -> Option<String> {
    parse_primary_id(brief).or_else(|| parse_thread_ids(brief).into_iter().next())
}

/// The number of the line that binds `id`.
pub fn find_thread_id_line(brief: &str, id: &str) -> Option<usize> {
    let split_text = split_joined_fields(brief);
    let field = fields::parse_fields(&split_text).find(|field| parse_bound_id(field).as_deref() == Some(id))?;
    reflow::map_to_line_numbers(brief, &split_text, std::iter::once(field.span.start)).pop()
}

/// Every bound id, including the `thread_id_*` fields. Only the first occurrence of a repeated key is used.
pub fn parse_thread_ids(brief: &str) -> Vec<String> {
    let mut seen_keys = std::collections::HashSet::new();
    let brief = split_joined_fields(brief);
    let ids_by_key = fields::parse_fields(&brief)
        .filter_map(|field| Some((field.key.to_lowercase().replace([' ', '-'], "_"), parse_bound_id(&field)?)));
    ids_by_key.filter(|(key, _)| seen_keys.insert(key.clone())).map(|(_, id)| restore_name_suffix(&brief, id)).collect()
}

/// The declared worktrees. An entry is a run of `repo`, `dir` and `branch` lines, in any order.
pub fn parse_declarations(brief: &str) -> Vec<WorktreeDeclaration> {
    let split_text = split_joined_fields(brief);
    let mut declarations = parse_entries(&split_text);
    if let Cow::Owned(split_text) = &split_text {
        let lines = reflow::map_to_line_numbers(brief, split_text, declarations.iter().map(|entry| entry.span.start));
        declarations.iter_mut().zip(lines).for_each(|(entry, line)| entry.line = line);
    }
    declarations
}

/// As [`parse_declarations`], for text with one field per line.
fn parse_entries(brief: &str) -> Vec<WorktreeDeclaration> {
    let mut declarations: Vec<WorktreeDeclaration> = Vec::new();
    let mut entry_indent = 0;
    let mut is_entry_open = false;
    let mut previous_indent = 0;
    let mut lines =
        lines::scan_lines(brief).filter(|line| !matches!(line.kind, LineKind::Blank | LineKind::Comment)).peekable();
    while let Some(line) = lines.next() {
        let follows_indented = std::mem::replace(&mut previous_indent, line.get_indent()) > entry_indent;
        let field = fields::parse_field_line(&line);
        let select_field: fn(&mut WorktreeDeclaration) -> &mut Option<String> = match &field {
            Some(field) if field.has_key("repo") => |entry| &mut entry.repo,
            Some(field) if field.has_key("dir") => |entry| &mut entry.dir,
            Some(field) if field.has_key("branch") => |entry| &mut entry.branch,
            _ => {
                is_entry_open &= line.get_indent() > entry_indent;
                continue;
            }
        };
        // The bullets `- repo:`, `- dir:` and `- branch:` at the same depth form one entry. A bullet that follows or
        // precedes indented lines starts a new entry.
        let precedes_indented = lines.peek().is_some_and(|next| next.get_indent() > line.get_indent());
        let starts_item = line.parse_list_item().is_some() && line.get_indent() <= entry_indent;
        let starts_entry = starts_item && (follows_indented || precedes_indented);
        if !is_entry_open || starts_entry || declarations.last_mut().is_none_or(|entry| select_field(entry).is_some()) {
            declarations.push(WorktreeDeclaration {
                line: line.number,
                span: line.span.clone(),
                ..WorktreeDeclaration::default()
            });
            (is_entry_open, entry_indent) = (true, line.get_indent());
        }
        if let (Some(entry), Some(field)) = (declarations.last_mut(), field) {
            entry.span.end = line.span.end;
            *select_field(entry) =
                Some(binding_value::parse_name(&field).trim_start_matches("./").trim_end_matches('/').to_owned())
                    .filter(|value| !value.is_empty());
        }
    }
    declarations.retain(|entry| entry.dir.is_some() || entry.branch.is_some());
    declarations
}

/// Returns `brief` with one declaration of the worktree that `repo`, `dir` and `branch` describe.
pub fn add_declaration(brief: &str, repo: &str, dir: &str, branch: Option<&str>) -> String {
    let declarations = parse_declarations(brief);
    if declarations.iter().any(|entry| entry.dir.as_deref() == Some(dir) && entry.branch.as_deref() == branch) {
        return brief.to_owned();
    }
    let remaining_text = remove_declaration(&split_joined_fields(brief), dir);
    restore_declaration(&remaining_text, dir, branch)
        .unwrap_or_else(|| add_entry(&remaining_text, &[("repo", Some(repo)), ("dir", Some(dir)), ("branch", branch)]))
}

/// Returns `brief` with the removed entry for `dir` and `branch` reactivated, if it has one.
fn restore_declaration(brief: &str, dir: &str, branch: Option<&str>) -> Option<String> {
    let find_suffix = |line: Line| {
        let field = fields::parse_field_line(&line)?;
        let key_end_offset = find_key_end(&line, &field);
        ENTRY_KEYS
            .iter()
            .find(|key| field.has_key(&format!("{key}{REMOVED_SUFFIX}")) && field.key.ends_with(REMOVED_SUFFIX))?;
        Some((line.number, (key_end_offset - REMOVED_SUFFIX.len()..key_end_offset, "")))
    };
    let suffix_edits: Vec<_> = lines::scan_lines(brief).filter_map(find_suffix).collect();
    let remove_suffixes = |line_range: Range<usize>| {
        let selected_edits = suffix_edits.iter().filter(|(line_number, _)| line_range.contains(line_number));
        apply_edits(brief, &selected_edits.map(|(_, edit)| edit.clone()).collect::<Vec<_>>())
    };
    let restored_text = remove_suffixes(0..usize::MAX);
    let is_requested =
        |entry: &WorktreeDeclaration| entry.dir.as_deref() == Some(dir) && entry.branch.as_deref() == branch;
    let entry = parse_entries(&restored_text).into_iter().find(is_requested)?;
    let text = remove_suffixes(entry.line..entry.line + lines::split_lines(&restored_text[entry.span]).count());
    // Next to other binding lines, the entry may be parsed as part of another entry.
    parse_declarations(&text).iter().any(is_requested).then_some(text)
}

/// A new list is unindented and follows a blank line, which is how Markdown formatters write it.
fn add_entry(brief: &str, values: &[(&str, Option<&str>)]) -> String {
    let list = find_worktree_list(brief);
    let offset =
        list.as_ref().map_or_else(|| find_list_offset(brief), |list| lines::find_line_outside_comment(brief, list.end));
    let is_yaml = lines::find_front_matter(brief).is_some_and(|yaml| (yaml.start..=yaml.end).contains(&offset));
    let has_nested_header =
        list.as_ref().is_some_and(|list| !brief[list.header.span.start..].starts_with(list.header.key));
    let (separator, indent) = match list.as_ref().and_then(|list| list.indent) {
        Some(indent) => ("", indent),
        None if is_yaml || has_nested_header => ("", 2),
        None => ("\n", 0),
    };
    let format_value = |value: &str| match !is_yaml && binding_value::has_markup(value) {
        true => format!("`{value}`"),
        false => yaml::format_scalar(value),
    };
    let pairs = values.iter().filter_map(|(key, value)| Some((key, format_value((*value)?))));
    let format_line =
        |(index, (key, value))| format!("{:indent$}{} {key}: {value}\n", "", if index == 0 { '-' } else { ' ' });
    let entry: String = pairs.enumerate().map(format_line).collect();
    let Some(list) = list else {
        return insert_lines_reversibly(brief, offset, &format!("{LIST_HEADER}\n{separator}{entry}"));
    };
    let new_brief = insert_lines_reversibly(brief, offset, &format!("{separator}{entry}"));
    if list.header.parse_token().is_empty() {
        return new_brief;
    }
    // Remove the `[]` or `none` that marked the list as empty.
    let line = &brief[list.header.span.clone()];
    let value = list.header.parse_value();
    let header_line =
        line.split_once(value.as_ref()).map_or(line.to_owned(), |(key, rest)| [key.trim_end(), rest].concat());
    [&new_brief[..list.header.span.start], &header_line, &new_brief[list.header.span.end..]].concat()
}

/// Returns `brief` without the entries for `dir`, and without the `worktrees:` line if it was added for them. An entry
/// with user notes is kept, with `_removed` appended to its keys so that it binds nothing.
pub fn remove_declaration(brief: &str, dir: &str) -> String {
    let split_text = split_joined_fields(brief);
    let entries: Vec<_> =
        parse_entries(&split_text).into_iter().filter(|entry| entry.dir.as_deref() == Some(dir)).collect();
    if entries.is_empty() {
        return brief.to_owned();
    }
    let brief = split_text.as_ref();
    let brief_lines: Vec<Line> = lines::scan_lines(brief).collect();
    let mut edits = Vec::new();
    for entry in &entries {
        let (start, end) = (entry.line - 1, brief_lines.partition_point(|line| line.span.start < entry.span.end));
        let is_retained = has_notes(brief, &brief_lines[start..end], brief_lines.get(end));
        for line in &brief_lines[start..end] {
            let Some(field) = fields::parse_field_line(line).filter(is_entry_field) else { continue };
            let key_end_offset = find_key_end(line, &field);
            edits.push(if is_retained { (key_end_offset..key_end_offset, REMOVED_SUFFIX) } else { (field.span, "") });
        }
    }
    let text = apply_edits(brief, &edits);
    let Some(list) = find_worktree_list(&text).filter(|list| list.indent.is_none()) else { return text };
    // Remove the blank line between the header and a list that is now empty.
    let list_start = entries[0].span.start;
    let is_in_list =
        find_worktree_list(brief).is_some_and(|list| (list.header.span.end..list.end).contains(&list_start));
    edits.extend((is_in_list && brief[..list_start].ends_with("\n\n")).then(|| (list_start - 1..list_start, "")));
    let (text, header_span) = (apply_edits(brief, &edits), list.header.span);
    let text_without_header = apply_edits(&text, &[(header_span.start..header_span.end.min(text.len()), "")]);
    let offset = find_list_offset(&text_without_header);
    let is_generated = insert_lines_reversibly(&text_without_header, offset, &format!("{LIST_HEADER}\n")) == text;
    if is_generated { text_without_header } else { text }
}

/// Returns `brief` with `branch` declared, for a checkout that is not a linked worktree.
pub fn add_branch_declaration(brief: &str, repo: &str, branch: &str) -> String {
    let is_duplicate = |entry: &WorktreeDeclaration| {
        entry.branch.as_deref() == Some(branch) && entry.repo.as_deref().is_none_or(|entry_repo| entry_repo == repo)
    };
    if parse_declarations(brief).iter().any(is_duplicate) {
        return brief.to_owned();
    }
    add_entry(&split_joined_fields(brief), &[("repo", Some(repo)), ("branch", Some(branch))])
}

fn is_entry_field(field: &Field) -> bool {
    ENTRY_KEYS.iter().any(|key| field.has_key(key))
}

fn find_key_end(line: &Line, field: &Field) -> usize {
    line.text_start + line.text.find(field.key).unwrap_or_default() + field.key.len()
}

/// Whether the lines of `entry`, or the following line `next_line`, contain more than the entry's three values.
fn has_notes(brief: &str, entry: &[Line], next_line: Option<&Line>) -> bool {
    let has_extra_text = |line: &Line| match fields::parse_field_line(line).filter(is_entry_field) {
        Some(field) => {
            let (raw_line, value) = (&brief[line.span.clone()], field.parse_token());
            ["#", "<!--"].iter().any(|marker| raw_line.matches(marker).count() > value.matches(marker).count())
        }
        None => !matches!(line.kind, LineKind::Blank | LineKind::Comment),
    };
    let is_continuation = |next_line: &Line| {
        let is_nested = entry.first().is_some_and(|first_line| {
            next_line.kind == first_line.kind && next_line.get_indent() > first_line.get_indent()
        });
        is_nested && fields::parse_field_line(next_line).filter(is_entry_field).is_none()
    };
    entry.iter().any(has_extra_text) || next_line.is_some_and(is_continuation)
}

/// The end offset of the block of lines that contains the last [`IDENTITY_KEYS`] field.
fn find_list_offset(brief: &str) -> usize {
    let scan_header = || lines::scan_lines(brief).take_while(|line| !matches!(line.kind, LineKind::Heading(2..)));
    let is_identity = |field: Field| IDENTITY_KEYS.iter().any(|key| field.has_key(key));
    let start = match scan_header().filter(|line| fields::parse_field_line(line).is_some_and(is_identity)).last() {
        Some(identity) => identity.span.start,
        None => fields::find_body_start(brief),
    };
    let front_matter = lines::find_front_matter(brief);
    let is_in_block = |line: &lines::Line| match line.kind {
        LineKind::Text | LineKind::FrontMatter | LineKind::Comment => true,
        // YAML values may contain blank lines.
        LineKind::Blank => front_matter.as_ref().is_some_and(|yaml| yaml.contains(&line.span.start)),
        _ => false,
    };
    let block = lines::scan_lines(brief).skip_while(|line| line.span.start < start).take_while(is_in_block);
    lines::find_line_outside_comment(brief, block.last().map_or(start, |line| line.span.end))
}

/// As [`insert_lines`], but adds no final line break if `text` has none, so that [`apply_edits`] can undo it.
fn insert_lines_reversibly(text: &str, offset: usize, new_lines: &str) -> String {
    let is_unterminated = offset == text.len() && !text.is_empty() && !text.ends_with('\n');
    insert_lines(text, offset, if is_unterminated { new_lines.trim_end_matches('\n') } else { new_lines })
}

/// Returns `text` with `edits` applied. If `text` has no final line break, the result has none.
fn apply_edits(text: &str, edits: &[(Range<usize>, &str)]) -> String {
    let new_text =
        apply_splices(text, edits.iter().map(|(span, replacement)| Splice::new(span.clone(), *replacement)).collect());
    new_text.strip_suffix('\n').filter(|_| !text.ends_with('\n')).unwrap_or(&new_text).to_owned()
}

struct WorktreeList<'a> {
    header: Field<'a>,
    /// The indentation of the list's items. `None` if it has no items.
    indent: Option<usize>,
    end: usize,
}

fn find_worktree_list(brief: &str) -> Option<WorktreeList<'_>> {
    // A `worktrees:` line whose value is not empty, `[]` or `none` is ordinary text.
    let opens_list = |field: &Field| {
        field.has_key("worktrees") && matches!(field.parse_token().to_lowercase().as_str(), "" | "[]" | "none")
    };
    let mut lines = lines::scan_lines(brief);
    let (header_line, header) =
        lines.find_map(|line| fields::parse_field_line(&line).filter(opens_list).map(|field| (line, field)))?;
    let mut list = WorktreeList { header, indent: None, end: header_line.span.end };
    for line in lines.filter(|line| !matches!(line.kind, LineKind::Blank | LineKind::Comment)) {
        let is_nested = line.get_indent() > header_line.get_indent();
        let is_in_list = match fields::parse_field_line(&line).filter(is_entry_field) {
            Some(_) => is_nested || (line.parse_list_item().is_some() && header_line.parse_list_item().is_none()),
            None => is_nested && line.span.start == list.end,
        };
        if line.kind != header_line.kind || !is_in_list {
            break;
        }
        list.indent.get_or_insert(line.get_indent());
        list.end = line.span.end;
    }
    Some(list)
}
