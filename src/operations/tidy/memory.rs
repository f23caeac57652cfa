//! Selects the text to move out of MEMORY.md: dated entries first, oldest first, then undated text from the end.
//! Standing rules move last, and Durable context never moves.

use std::cmp::Reverse;

use super::blocks::{Block, BlockKind, parse_blocks};
use super::selection::{Candidate, CountedLines, Selection, TextSize, join_paragraphs};
use super::{SplitResult, links};
use crate::workspace::size::{SizeLimit, SizeLimits};
use crate::workspace::status::dates::{self, DateInterpretations};
use crate::workspace::status::keys::{contains_any_word, is_history_heading, split_words};
use crate::workspace::status::outline::Outline;

const MIN_YEAR: u32 = 1990;
const RULE_WORDS: &str = "rule rules convention conventions preference preferences principles constraints guidelines \
    instructions policy policies invariants standards always never important critical standing permanent boundaries";

/// The kinds of text, by descending priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MemoryTier {
    Durable,
    /// The remaining text may reference it.
    LinkDefinition,
    Rules,
    /// The text before the first section.
    Preamble,
    OpenThreads,
    Undated,
    /// An undated section that grows at its end, where its newest items are.
    Log,
    /// A dated entry, with its index in the file's order.
    Entry(usize),
}

/// The date and the sequence number of an entry. At least one is present.
#[derive(Clone, Copy)]
struct EntryKey {
    date: Option<DateInterpretations>,
    number: Option<u32>,
}

impl EntryKey {
    fn new(date: Option<DateInterpretations>, number: Option<u32>) -> Option<Self> {
        (date.is_some() || number.is_some()).then_some(Self { date, number })
    }
}

/// The indexes of `keys`, newest first. If an entry has no date, the numbered entries are ordered by number and precede
/// the others.
fn sort_entries(keys: &[EntryKey]) -> Vec<usize> {
    let dates: Vec<_> = keys.iter().filter_map(|key| key.date).collect();
    let mut ages = dates::compute_ages(&dates).into_iter();
    let ranks: Vec<_> = keys.iter().map(|key| key.date.and_then(|_| ages.next()).map(|age| age.rank)).collect();
    let mut indexes: Vec<usize> = (0..keys.len()).collect();
    indexes.sort_by_key(|&index| (Reverse(keys[index].number.filter(|_| dates.len() < keys.len())), ranks[index]));
    indexes
}

pub(super) fn split_memory(memory: &str, limits: &SizeLimits, archive: &str) -> SplitResult {
    let link = format!("Older notes are in [{archive}]({archive}).");
    let target = SizeLimit { max_lines: limits.memory_notice_lines.min(limits.memory.max_lines), ..limits.memory };
    select_memory(memory, target, limits.memory, &link)
}

/// Returns the part of `memory` that `tidy` would retain within `limit`, with `note` below the title, or `None` if
/// `tidy` would move nothing.
pub fn extract_retained_memory(memory: &str, limit: SizeLimit, note: &str) -> Option<String> {
    Some(select_memory(memory, limit, limit, note).retained_text).filter(|text| !text.is_empty())
}

fn select_memory(memory: &str, target: SizeLimit, hard_limit: SizeLimit, link: &str) -> SplitResult {
    let outline = Outline::parse(memory);
    let blocks = parse_blocks(&outline, &[]);
    let (tiers, entry_keys) = classify_blocks(&outline, &blocks);
    let mut selection = Selection::new(&outline, &blocks, CountedLines::All, target);
    let link_block = blocks.iter().position(|block| block.get_first_line(&outline).text == link);
    if link_block.is_none() {
        selection.reserved_size = TextSize { line_count: 2, byte_count: link.len() + 2 };
    }
    for (index, block) in blocks.iter().enumerate() {
        let heading = outline.get_heading(block.line_indexes.start).map(|heading| normalize_heading(heading.text));
        let is_template_heading = block.parent.is_none()
            && heading.is_some_and(|text| text.starts_with("key learnings") || text.starts_with("open threads"));
        let is_head = matches!(block.kind, BlockKind::Title | BlockKind::FrontMatter);
        if tiers[index] == MemoryTier::Durable || is_head || is_template_heading || link_block == Some(index) {
            selection.pin_block(index);
        }
    }
    let needs_consolidating = !selection.get_size().fits(target);
    // If the pinned blocks alone exceed `target`, use the hard limit instead of moving every other block.
    if selection.get_size().line_count > target.max_lines {
        selection.limit = hard_limit;
    }
    if TextSize::measure(memory, CountedLines::All).fits(selection.limit) {
        return SplitResult { needs_consolidating, ..SplitResult::default() };
    }

    let (mut candidates, mut entries) = (Vec::new(), vec![Vec::new(); entry_keys.len()]);
    for (block_index, tier) in tiers.into_iter().enumerate().filter(|(index, _)| !blocks[*index].is_container()) {
        match tier {
            MemoryTier::Entry(entry_index) => entries[entry_index].push(block_index),
            MemoryTier::Log => candidates.push(Candidate { tier, position: !block_index, group: 0, block_index }),
            _ => candidates.push(Candidate { tier, position: block_index, group: 0, block_index }),
        }
    }
    if selection.retain_candidates(candidates) {
        let take_entry = |index: usize| std::mem::take(&mut entries[index]);
        let entries: Vec<_> = sort_entries(&entry_keys).into_iter().map(take_entry).collect();
        retain_newest_entries(&mut selection, &entries);
    }
    let new_link = if link_block.is_some() { "" } else { link };
    let retained_text = selection.render(|head, body| join_paragraphs(&[head, new_link, body]));
    let moved_text = selection.build_moved_text(|_| false);
    if moved_text.trim().is_empty() {
        return SplitResult { needs_consolidating, ..SplitResult::default() };
    }
    SplitResult { retained_text, moved_text, needs_consolidating }
}

/// Retains whole `entries`, which are sorted newest first. Only the newest is split if it does not fit.
fn retain_newest_entries(selection: &mut Selection, entries: &[Vec<usize>]) {
    let mut entries = entries.iter().filter(|entry| !entry.is_empty());
    let Some(newest_entry) = entries.next() else { return };
    let to_candidate = |&block_index| Candidate { tier: (), position: block_index, group: 0, block_index };
    if selection.retain_candidates(newest_entry.iter().map(to_candidate).collect()) {
        entries.all(|entry| selection.try_retain(entry));
    }
}

fn normalize_heading(heading: &str) -> String {
    heading.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase()
}

/// Returns the tier of each block, and the date of each entry.
fn classify_blocks(outline: &Outline, blocks: &[Block]) -> (Vec<MemoryTier>, Vec<EntryKey>) {
    let (mut tiers, mut entry_keys): (Vec<MemoryTier>, _) = (Vec::new(), Vec::new());
    for (index, block) in blocks.iter().enumerate() {
        let line = block.get_first_line(outline);
        let mut inherited_tier = block.parent.map_or(MemoryTier::Preamble, |parent| tiers[parent]);
        // The text after a dated line, up to the next heading or dated line, is part of its entry.
        let previous_sibling = index.checked_sub(1).filter(|previous| blocks[*previous].parent == block.parent);
        if let Some(previous) = previous_sibling.filter(|previous| blocks[*previous].kind == BlockKind::Text)
            && !matches!(block.kind, BlockKind::Heading(_))
            && matches!(tiers[previous], MemoryTier::Entry(_))
            && !blocks[previous].get_text(outline).ends_with("\n\n")
        {
            inherited_tier = tiers[previous];
        }
        let mut start_entry = |key| {
            entry_keys.push(key);
            MemoryTier::Entry(entry_keys.len() - 1)
        };
        let is_nested_item = block.parent.is_some_and(|parent| matches!(blocks[parent].kind, BlockKind::Item(_)));
        tiers.push(match outline.get_heading(block.line_indexes.start) {
            _ if inherited_tier == MemoryTier::Durable => inherited_tier,
            _ if links::parse_link_definition(line).is_some() => MemoryTier::LinkDefinition,
            Some(heading) if heading.is_title => inherited_tier,
            Some(heading) => {
                let date = dates::find_date(heading.text);
                let number = dates::find_entry_number(heading.text).filter(|_| inherited_tier != MemoryTier::Rules);
                // The year in "Session 2027-01-04" is not a sequence number.
                let key = EntryKey::new(date, number.filter(|number| date.is_none() || *number < MIN_YEAR));
                // In "2027-01-04: new rules" the words after the date describe the entry.
                let name = heading.text.split(|c: char| key.is_some() && c.is_ascii_digit()).next().unwrap_or_default();
                match (classify_heading(name), key) {
                    (Some(tier @ (MemoryTier::Durable | MemoryTier::Rules)), _) => tier,
                    (_, Some(key)) => start_entry(key),
                    _ if matches!(inherited_tier, MemoryTier::Entry(_) | MemoryTier::Rules) => inherited_tier,
                    (tier, None) => {
                        tier.unwrap_or(if block.parent.is_some() { inherited_tier } else { MemoryTier::Undated })
                    }
                }
            }
            None if is_nested_item && matches!(inherited_tier, MemoryTier::Entry(_)) => inherited_tier,
            None => {
                let text = line.parse_list_item().unwrap_or(line.text);
                let is_undated_section =
                    inherited_tier != MemoryTier::Rules && !matches!(inherited_tier, MemoryTier::Entry(_));
                let date = dates::find_leading_date(text)
                    .or_else(|| dates::find_trailing_date(text).filter(|_| is_undated_section));
                // "Run 3 times" is not an entry, so an item needs a colon after its number.
                let label =
                    text.split_once(':').map(|(label, _)| label).filter(|label| split_words(label).count() == 2);
                let number = label.filter(|_| is_undated_section).and_then(dates::find_entry_number);
                EntryKey::new(date, number).map_or(inherited_tier, start_entry)
            }
        });
    }
    (tiers, entry_keys)
}

fn classify_heading(heading: &str) -> Option<MemoryTier> {
    match normalize_heading(heading) {
        text if text.starts_with("durable") => Some(MemoryTier::Durable),
        text if text.starts_with("open threads") => Some(MemoryTier::OpenThreads),
        text if contains_any_word(&text, RULE_WORDS) => Some(MemoryTier::Rules),
        text if text.starts_with("key learnings") || is_history_heading(&text) => Some(MemoryTier::Log),
        _ => None,
    }
}
