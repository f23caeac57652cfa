//! Selects the text that remains in STATUS.md: the current values first, history and finished work last.

use std::collections::HashMap;

use super::SplitResult;
use super::blocks::{Block, BlockKind, find_block, parse_blocks};
use super::selection::{Candidate, CountedLines, Selection, TextSize, join_paragraphs};
use crate::document::fields;
use crate::document::lines::{self, LineKind};
use crate::text::truncate_to_bytes;
use crate::workspace::size::{SizeLimit, SizeLimits};
use crate::workspace::status::keys::{LabelMatch, contains_any_word, is_history_heading, is_in_progress};
use crate::workspace::status::outline::{Heading, find_dated_headings, format_journal_link};
use crate::workspace::status::{
    self, StatusDocument, StatusKey, StatusValue, dates, format_field_line, is_finished_item,
};

/// A value that cannot remain as written is restated on one line, in at most this fraction of the byte limit.
const RESTATED_VALUE_DIVISOR: usize = 10;
/// The order in which the values get to remain as written.
const KEY_PRIORITIES: [StatusKey; 5] =
    [StatusKey::Blockers, StatusKey::Next, StatusKey::Phase, StatusKey::Owner, StatusKey::Updated];

/// The kinds of text, by descending priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum StatusTier {
    /// The front matter, and the items of a current value.
    Value,
    /// The nested items of a current value.
    ValueDetail,
    /// The text before the first section, and sections about work in progress.
    Current,
    Other,
    /// Finished work and logs.
    History,
    /// A dated entry or item other than the current state, with the number of newer entries.
    Entry(usize),
    /// Never retained.
    Excluded,
}

struct StatusTarget<'a> {
    limit: SizeLimit,
    counted_lines: CountedLines,
    allows_dated_headings: bool,
    /// The name of the file that has the text that is not retained.
    destination: &'a str,
    link: String,
}

pub(super) fn split_status(status: &str, limits: &SizeLimits, journal: &str) -> SplitResult {
    let target = StatusTarget {
        limit: limits.status,
        counted_lines: CountedLines::Content,
        allows_dated_headings: limits.allows_dated_headings,
        destination: journal,
        link: format_journal_link(journal),
    };
    let split = StatusSplitter::new(status, target).split();
    if split.retained_text == status { SplitResult::default() } else { split }
}

/// Returns the part of `status` that `tidy` would retain within `limit`, which counts blank lines too.
pub fn extract_current_state(status: &str, limit: SizeLimit) -> String {
    let target = StatusTarget {
        limit,
        counted_lines: CountedLines::All,
        allows_dated_headings: true,
        destination: crate::workspace::files::STATUS,
        link: String::new(),
    };
    StatusSplitter::new(status, target).split().retained_text
}

struct StatusSplitter<'a> {
    document: StatusDocument<'a>,
    /// The current value of each key.
    texts: [Option<String>; 5],
    blocks: Vec<Block>,
    target: StatusTarget<'a>,
}

impl<'a> StatusSplitter<'a> {
    fn new(status: &'a str, target: StatusTarget<'a>) -> Self {
        let document = StatusDocument::parse(status);
        let (texts, blocks) =
            (StatusKey::ALL.map(|key| document.parse_text(key)), parse_blocks(&document.outline, &document.values));
        let mut splitter = Self { document, texts, blocks, target };
        if !splitter.target.allows_dated_headings {
            splitter.replace_current_headings();
        }
        splitter
    }

    fn iter_current_values(&self) -> impl Iterator<Item = &StatusValue<'a>> {
        KEY_PRIORITIES.into_iter().filter_map(|key| self.document.get_value(key))
    }

    fn find_entry_rank(&self, value: &StatusValue) -> Option<usize> {
        Some(self.document.outline.find_heading(value.line_indexes.start)?.entry_age?.rank)
    }

    /// Whether the dated `heading` introduces the current state: it is the label of a current value, or starts the
    /// newest entry of a file that has its current state nowhere else.
    fn is_current_entry(&self, heading: &Heading) -> bool {
        let list_values = || self.iter_current_values().filter(|value| value.key != StatusKey::Updated);
        let has_undated_value = || list_values().any(|value| self.find_entry_rank(value).is_none());
        list_values().any(|value| value.line_indexes.start == heading.line_index)
            || heading.entry_age.is_some_and(|age| age.rank == 0)
                && (list_values().any(|value| self.find_entry_rank(value) == Some(0))
                    || !heading.is_history && (is_in_progress(heading.text) || !has_undated_value()))
    }

    /// Gives each dated heading of the current state a replacement without the date.
    fn replace_current_headings(&mut self) {
        for heading in self.document.outline.headings.iter().filter(|heading| heading.is_dated && !heading.is_title) {
            if self.is_current_entry(heading) {
                let text = match heading.find_key() {
                    Some((StatusKey::Phase, LabelMatch::Related)) => "Current state",
                    Some((key, _)) if key != StatusKey::Updated => key.label(),
                    _ => "Latest",
                };
                let index = find_block(&self.blocks, heading.line_index);
                let marker = "#".repeat(if heading.level > 6 { 2 } else { heading.level.max(2).into() });
                self.blocks[index].replacement = Some(format!("{marker} {text}\n\n"));
            }
        }
    }

    /// Removing text can change how the remaining text is parsed, so each value that changes is restated and the
    /// selection is repeated.
    fn split(&self) -> SplitResult {
        let mut restated_keys = Vec::new();
        loop {
            let split = self.select_blocks(&self.classify_blocks(&restated_keys));
            let new_texts = status::parse_texts(&split.retained_text);
            let is_changed = |key: &StatusKey| {
                let (old_text, new_text) = (&self.texts[*key as usize], &new_texts[*key as usize]);
                self.document.get_value(*key).is_some() && !self.is_excerpt(new_text.as_deref(), old_text.as_deref())
            };
            let changed_keys: Vec<_> = StatusKey::ALL.into_iter().filter(is_changed).collect();
            let is_valid =
                self.target.allows_dated_headings || find_dated_headings(&split.retained_text).next().is_none();
            if changed_keys.is_empty() && is_valid {
                return split;
            }
            if changed_keys.iter().all(|key| restated_keys.contains(key)) {
                return self.select_blocks(&vec![StatusTier::Excluded; self.blocks.len()]);
            }
            restated_keys.extend(changed_keys);
        }
    }

    /// Whether `new_text` consists of the start of `old_text` and of later items of it, in order.
    fn is_excerpt(&self, new_text: Option<&str>, old_text: Option<&str>) -> bool {
        let (Some(new_text), Some(old_text)) = (new_text, old_text) else { return new_text == old_text };
        let old_text = fields::escape_value(old_text);
        let mut rest = old_text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let new_text = fields::escape_value(new_text);
        let new_text = new_text.strip_suffix(&self.format_truncation_note()).unwrap_or(&new_text);
        let mut items = new_text.split("; ").map(|item| item.trim_matches(|c: char| !c.is_alphanumeric())).peekable();
        items.peek().is_some_and(|item| rest.starts_with(item))
            && items.all(|item| rest.find(item).inspect(|offset| rest = &rest[offset + item.len()..]).is_some())
    }

    fn format_truncation_note(&self) -> String {
        format!("… (the rest is in {})", self.target.destination)
    }

    fn truncate_text(&self, text: &str, max_bytes: usize) -> String {
        let note = self.format_truncation_note();
        if text.len() <= max_bytes + note.len() {
            text.to_owned()
        } else {
            truncate_to_bytes(text, max_bytes).to_owned() + &note
        }
    }

    fn get_block_indexes(&self, value: &StatusValue) -> std::ops::RangeInclusive<usize> {
        find_block(&self.blocks, value.line_indexes.start)..=find_block(&self.blocks, value.line_indexes.end - 1)
    }

    fn classify_blocks(&self, restated_keys: &[StatusKey]) -> Vec<StatusTier> {
        let mut overrides = vec![None; self.blocks.len()];
        for value in self.iter_current_values() {
            overrides[self.get_block_indexes(value)].fill(Some(StatusTier::Value));
        }
        // A value that a dated entry supersedes would take precedence once the entry's heading has no date.
        let is_superseded = |value: &StatusValue| {
            let current_value = self.document.get_value(value.key).filter(|current| !std::ptr::eq(*current, value));
            let current_rank = current_value.and_then(|current| self.find_entry_rank(current));
            !self.target.allows_dated_headings && current_rank.is_some() && current_rank != self.find_entry_rank(value)
        };
        for value in &self.document.values {
            if restated_keys.contains(&value.key) || (value.label_match < LabelMatch::Related && is_superseded(value)) {
                overrides[self.get_block_indexes(value)].fill(Some(StatusTier::Excluded));
            }
        }
        let mut tiers: Vec<StatusTier> = Vec::with_capacity(self.blocks.len());
        let item_ranks = self.rank_dated_items();
        for (index, (block, tier_override)) in self.blocks.iter().zip(overrides).enumerate() {
            let parent_tier = block.parent.map(|parent| tiers[parent]);
            let line = block.get_first_line(&self.document.outline);
            let is_nested = block.parent.is_some_and(|parent| matches!(self.blocks[parent].kind, BlockKind::Item(_)));
            let tier = match (self.classify_block(block, parent_tier), item_ranks.get(&index)) {
                (tier, Some(rank)) if tier <= StatusTier::History => StatusTier::Entry(*rank),
                (tier, _) => tier,
            };
            tiers.push(match tier_override {
                _ if tier == StatusTier::Excluded || parent_tier == Some(StatusTier::Excluded) => StatusTier::Excluded,
                Some(StatusTier::Value) if line.parse_list_item().is_some_and(is_finished_item) => tier,
                Some(StatusTier::Value) if is_nested && parent_tier == Some(StatusTier::History) => tier,
                Some(StatusTier::Value) if is_nested => StatusTier::ValueDetail,
                _ => tier_override.unwrap_or(tier),
            });
        }
        tiers
    }

    /// For the index of each block that starts with a date and is not a heading, the number of newer such blocks.
    fn rank_dated_items(&self) -> HashMap<usize, usize> {
        let find_date = |(index, block): (usize, &Block)| {
            let line = block.get_first_line(&self.document.outline);
            let is_item =
                matches!(block.kind, BlockKind::Item(_) | BlockKind::TableRow | BlockKind::Label | BlockKind::Text);
            Some((index, dates::find_leading_date(line.parse_list_item().unwrap_or(line.text)).filter(|_| is_item)?))
        };
        let (indexes, dates): (Vec<_>, Vec<_>) = self.blocks.iter().enumerate().filter_map(find_date).unzip();
        indexes.into_iter().zip(dates::compute_ages(&dates).iter().map(|age| age.rank)).collect()
    }

    /// The tier of `block`, disregarding the values that it contains.
    fn classify_block(&self, block: &Block, parent_tier: Option<StatusTier>) -> StatusTier {
        let outline = &self.document.outline;
        let line = block.get_first_line(outline);
        let inherited_tier = parent_tier.map_or(StatusTier::Current, |tier| tier.max(StatusTier::Current));
        let is_current =
            |text: &str| is_in_progress(text) || contains_any_word(text, "now focus doing next blockers blocked");
        match (outline.get_heading(block.line_indexes.start), block.kind) {
            (_, BlockKind::FrontMatter | BlockKind::Title) => StatusTier::Value,
            _ if self.is_link(block.get_text(outline)) => StatusTier::Excluded,
            (Some(heading), _) if heading.is_dated => match heading.entry_age {
                _ if self.is_current_entry(heading) => StatusTier::Current,
                Some(age) if self.target.allows_dated_headings => StatusTier::Entry(age.rank),
                None if self.target.allows_dated_headings => StatusTier::History,
                _ => StatusTier::Excluded,
            },
            // A line in bold is not the parent of the next one, which is still part of its entry.
            (Some(Heading { entry_age: Some(age), .. }), _) if age.rank > 0 && inherited_tier < StatusTier::History => {
                if self.target.allows_dated_headings {
                    StatusTier::Entry(age.rank)
                } else {
                    StatusTier::Excluded
                }
            }
            _ if inherited_tier >= StatusTier::History => inherited_tier,
            (Some(heading), _) if heading.is_history => StatusTier::History,
            (Some(heading), _) if heading.find_key().is_some() || is_current(heading.text) => StatusTier::Current,
            (Some(_), _) => parent_tier.map_or(StatusTier::Other, |_| inherited_tier),
            (_, BlockKind::Label) if is_history_heading(line.text) => StatusTier::History,
            (_, BlockKind::Rule) => StatusTier::History,
            _ if is_finished_item(line.parse_list_item().unwrap_or(line.text)) => StatusTier::History,
            _ if line.parse_list_item().is_some_and(|item| item.starts_with("[ ]")) => StatusTier::Current,
            _ => inherited_tier,
        }
    }

    fn is_link(&self, text: &str) -> bool {
        !self.target.link.is_empty() && text.trim().trim_prefix("<!-- ").trim_suffix(" -->") == self.target.link
    }

    /// The line that replaces the current value of each key. A file whose current state is in a dated entry gets that
    /// date as `Updated:`, so that a later entry takes precedence again.
    fn format_restated_lines(&self) -> [String; 5] {
        let max_bytes = self.target.limit.max_bytes / RESTATED_VALUE_DIVISOR;
        StatusKey::ALL.map(|key| match (self.document.get_value(key), &self.texts[key as usize]) {
            (Some(_), text) => {
                format_field_line(key, &self.truncate_text(text.as_deref().unwrap_or_default(), max_bytes))
            }
            (None, _) if key == StatusKey::Updated && !self.target.allows_dated_headings => {
                let find_day =
                    |value: &StatusValue| self.document.outline.find_heading(value.line_indexes.start)?.entry_age?.day;
                let day = self.iter_current_values().filter_map(find_day).max();
                day.map_or_default(|(year, month, day)| format_field_line(key, &format!("{year}-{month:02}-{day:02}")))
            }
            (None, _) => String::new(),
        })
    }

    /// The block with which the text of `value` starts.
    fn find_first_block(&self, value: &StatusValue, tiers: &[StatusTier]) -> Option<usize> {
        let indexes = self.get_block_indexes(value);
        let has_text = |index: &usize| {
            let block = &self.blocks[*index];
            let is_label =
                *index == *indexes.start() && indexes.start() < indexes.end() && block.kind != BlockKind::Text;
            let is_comment = block.get_first_line(&self.document.outline).kind == LineKind::Comment;
            tiers[*index] <= StatusTier::ValueDetail
                && !block.is_container()
                && !is_comment
                && !(is_label && block.has_children)
        };
        Some(indexes.clone().find(has_text).unwrap_or(*indexes.start()))
            .filter(|index| tiers[*index] != StatusTier::Excluded)
    }

    fn select_blocks(&self, tiers: &[StatusTier]) -> SplitResult {
        let (outline, StatusTarget { limit, counted_lines, .. }) = (&self.document.outline, &self.target);
        let mut selection = Selection::new(outline, &self.blocks, *counted_lines, *limit);
        let mut restated_lines = self.format_restated_lines();
        // A comment does not count against the line limit.
        let link = match restated_lines.iter().filter(|line| !line.is_empty()).count() {
            value_count if value_count < limit.max_lines || self.target.link.is_empty() => self.target.link.clone(),
            _ => format!("<!-- {} -->", self.target.link),
        };
        let measure_additions =
            |lines: &[String; 5]| TextSize::measure(&format!("{}\n{link}\n", lines.concat()), *counted_lines);
        selection.reserved_size = measure_additions(&restated_lines);
        let title = self.blocks.iter().position(|block| block.kind == BlockKind::Title);
        title.map(|index| selection.try_retain(&[index]));
        let checkpoint = fields::find_field(outline.source, "pick_up_checkpoint");
        let checkpoint = checkpoint.map(|field| find_block(&self.blocks, field.line - 1));
        checkpoint.filter(|index| tiers[*index] < StatusTier::History).map(|index| selection.try_retain(&[index]));
        for value in self.iter_current_values() {
            let line = std::mem::take(&mut restated_lines[value.key as usize]);
            selection.reserved_size = measure_additions(&restated_lines);
            if !self.find_first_block(value, tiers).is_some_and(|index| selection.try_retain(&[index])) {
                restated_lines[value.key as usize] = line;
            }
        }
        selection.reserved_size = measure_additions(&restated_lines);
        selection.retain_candidates(self.list_candidates(tiers, &restated_lines));
        let restated_text = restated_lines.concat();
        let retained_text = selection.render(|head, body| {
            let excerpt = (body.trim().is_empty() && restated_text.is_empty()).then(|| self.extract_start(tiers));
            let body = excerpt.as_deref().unwrap_or(body);
            // An unclosed code fence would hide a link at the end.
            let is_in_code =
                lines::scan_lines(&format!("{body}\n.")).last().is_some_and(|line| line.kind == LineKind::Code);
            let [third, fourth] = if is_in_code { [&link, body] } else { [body, &link] };
            join_paragraphs(&[head, &restated_text, third, fourth])
        });
        let moved_text = selection.build_moved_text(|text| self.is_link(text));
        SplitResult { retained_text, moved_text, needs_consolidating: false }
    }

    /// The truncated first paragraph, for a file in which no block fits.
    fn extract_start(&self, tiers: &[StatusTier]) -> String {
        let is_text = |(block, tier): &(&Block, &StatusTier)| {
            matches!(block.kind, BlockKind::Text | BlockKind::Item(_)) && **tier != StatusTier::Excluded
        };
        let lines = self
            .blocks
            .iter()
            .zip(tiers)
            .filter(is_text)
            .map(|(block, _)| block.get_first_line(&self.document.outline));
        let text = lines.take(1).find(|line| line.kind == LineKind::Text).map_or("", |line| line.text);
        self.truncate_text(&fields::escape_value(text), self.target.limit.max_bytes / 2)
    }

    fn list_candidates(&self, tiers: &[StatusTier], restated_lines: &[String; 5]) -> Vec<Candidate<StatusTier>> {
        let restated_values = self.iter_current_values().filter(|value| !restated_lines[value.key as usize].is_empty());
        let restated_ranges: Vec<_> = restated_values.map(|value| self.get_block_indexes(value)).collect();
        let (mut candidates, mut group, mut value_item_counts) = (Vec::new(), 0, HashMap::new());
        for (block_index, (block, &tier)) in self.blocks.iter().zip(tiers).enumerate() {
            if matches!(block.kind, BlockKind::Heading(_))
                || (block.kind == BlockKind::Label && tier == StatusTier::Value)
            {
                group = block_index;
            }
            let is_restated = restated_ranges.iter().any(|range| range.contains(&block_index));
            if tier == StatusTier::Excluded || block.is_container() || is_restated {
                continue;
            }
            // The lists of the current values take turns, so that a long one does not displace another.
            let position = match tier {
                StatusTier::Value => *value_item_counts.entry(group).and_modify(|count| *count += 1).or_insert(0),
                _ => block_index,
            };
            candidates.push(Candidate { tier, position, group, block_index });
        }
        candidates
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::status::StatusUpdate;

    #[test]
    fn extract_current_state_fits_limit_when_text_is_malformed() {
        let pieces = "\n,\n,\n, ,  ,- ,---,===,<!--,-->,```,`,**,_,\",:,: ,|, | ,|---|,·,\\,(,# ,## , — ,é,\u{a0},🚧,> ,[x] ,Phase,\
            Next,Status,Blocked,Updated,Done,2027-01-04,Jan 5,a,Phase: a Next: b Owner: c Blockers:,**Phase:** a **Next:**";
        let (pieces, mut rng): (Vec<&str>, _) = (pieces.split(',').collect(), fastrand::Rng::with_seed(1));
        let limit = SizeLimit { max_lines: 12, max_bytes: 1000 };
        let update = StatusUpdate { next: "new".parse().ok(), ..StatusUpdate::default() };
        let mut refused_texts = Vec::new();
        for _ in 0..2000 {
            let text: String = (0..rng.usize(..60)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let excerpt = extract_current_state(&text, limit);
            assert!(TextSize::measure(&excerpt, CountedLines::All).fits(limit), "{text:?}");
            let Ok(edit) = update.apply(&text, jiff::civil::date(2027, 1, 8)) else {
                refused_texts.push(text);
                continue;
            };
            assert_eq!(status::StatusFields::parse(&edit.text).next.as_deref(), Some("new"), "{text:?}");
        }
        assert!(refused_texts.len() < 20, "{refused_texts:?}");
    }
}
