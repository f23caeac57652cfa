//! Parses headings and step lists that agents or users wrote directly in `thread.md`.

use super::names::MARKUP_CHARS;
use super::{Role, ThreadStep};
use crate::document::encoding;
use crate::document::lines::{self, LineKind};

pub struct EntryHeading<'a> {
    pub number: u64,
    pub title: &'a str,
    pub role: Role,
    pub timestamp: &'a str,
}

/// The separators between a heading's parts. In a file with another encoding they decode to U+FFFD.
const SEPARATORS: [char; 11] = ['·', '•', '∙', '|', '—', '–', '-', ',', '(', ')', '\u{fffd}'];

/// Parses `## 3 — Title · @role · timestamp`. The role is searched from the right, so a title may contain any text.
pub fn parse_heading(line: &str) -> Option<EntryHeading<'_>> {
    let is_markup = |c: char| c.is_whitespace() || MARKUP_CHARS.contains(&c);
    // Concatenating files can leave a byte order mark at the start of any line.
    let line = encoding::strip_bom(line).trim();
    let text = line.strip_prefix('#')?.trim_start_matches('#');
    let is_level_two = line.len() - text.len() == 2;
    let text = text.trim_start_matches(is_markup);
    let text = text.get(..6).filter(|word| word.eq_ignore_ascii_case("entry ")).map_or(text, |_| &text[6..]);
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let (before_role, role_and_timestamp) = rest.rsplit_once('@')?;
    let title = before_role.trim_end_matches(is_markup).strip_suffix(SEPARATORS)?;
    let name_end = role_and_timestamp
        .find(|c: char| !c.is_alphanumeric() && !"-_.:/".contains(c))
        .unwrap_or(role_and_timestamp.len());
    let timestamp = role_and_timestamp[name_end..].trim_matches(|c: char| is_markup(c) || SEPARATORS.contains(&c));
    // Without a timestamp, a numbered heading at a level other than 2 is a section of an entry's body.
    if !is_level_two && !timestamp.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let title = title.trim_start();
    let title = title.strip_prefix("--").or(title.strip_prefix(SEPARATORS)).or(title.strip_prefix(['.', ':']));
    Some(EntryHeading {
        number: digits.parse::<u32>().ok()?.into(),
        title: title.unwrap_or(before_role).trim(),
        role: role_and_timestamp[..name_end].trim_end_matches(['_', '.', ':']).parse().ok()?,
        timestamp,
    })
}

pub fn is_steps_heading(line: &str) -> bool {
    let text = line.trim_matches(|c: char| c.is_whitespace() || "#*_:".contains(c));
    ["next steps", "next step", "next-steps"].iter().any(|label| text.eq_ignore_ascii_case(label))
}

/// Parses the list after the "Next steps" line that starts `text`. Returns the steps, and the items without a role.
pub fn parse_steps(text: &str) -> (Vec<ThreadStep>, Vec<String>) {
    let (mut steps, mut unrouted_items) = (Vec::new(), Vec::new());
    let (mut pending_text, mut list_indent) = (None::<String>, None);
    let list = lines::scan_lines(text).skip(1).take_while(|line| !matches!(line.kind, LineKind::Heading(_)));
    for line in list.filter(|line| line.kind == LineKind::Text) {
        let item = line.parse_list_item().map(|item| item.trim_prefix("[ ] "));
        let starts_item = item.is_some() && line.get_indent() <= *list_indent.get_or_insert(line.get_indent());
        if starts_item {
            unrouted_items.extend(pending_text.take());
        }
        let line_text = item.unwrap_or(line.text.trim());
        let is_continuation = pending_text.is_some();
        let item_text = pending_text.take().map_or_else(|| line_text.to_owned(), |start| start + " " + line_text);
        let item_steps = if line_text.contains('@') { parse_multi_role_step(&item_text) } else { Vec::new() };
        if item_steps.is_empty() && (starts_item || is_continuation || line_text.contains("→ @")) {
            pending_text = Some(item_text);
        }
        steps.extend(item_steps);
    }
    unrouted_items.extend(pending_text);
    (steps, unrouted_items)
}

/// Parses `text → @a` as one step, and `text → @a, @b` as one step per role.
fn parse_multi_role_step(item: &str) -> Vec<ThreadStep> {
    const MAX_ROLES: usize = 16;
    let (mut rest, mut other_roles) = (item, Vec::<Role>::new());
    while other_roles.len() < MAX_ROLES {
        if let Some(first) = ThreadStep::from_list_item(rest) {
            let other_steps: Vec<ThreadStep> =
                other_roles.into_iter().rev().map(|role| ThreadStep { role, ..first.clone() }).collect();
            return std::iter::once(first).chain(other_steps).collect();
        }
        let Some((prefix, name)) = rest.rsplit_once('@') else { break };
        let Ok(role) = name.trim_end_matches(MARKUP_CHARS).trim_end_matches('.').parse() else { break };
        other_roles.push(role);
        rest = prefix.trim_end_matches(MARKUP_CHARS).trim_end_matches(" and").trim_end_matches([',', '&', '+']);
    }
    Vec::new()
}
