//! Retains blocks in order of priority while they fit a size limit.

use std::collections::HashSet;

use super::blocks::{Block, BlockKind};
use crate::document::lines::{self, LineKind};
use crate::workspace::size::SizeLimit;
use crate::workspace::status::outline::{Outline, is_content};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CountedLines {
    All,
    /// Without blank lines, comments and the title.
    Content,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TextSize {
    pub line_count: usize,
    pub byte_count: usize,
}

impl std::ops::Add for TextSize {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { line_count: self.line_count + other.line_count, byte_count: self.byte_count + other.byte_count }
    }
}

impl TextSize {
    pub fn measure(text: &str, counted_lines: CountedLines) -> Self {
        let line_count = match counted_lines {
            CountedLines::All => lines::split_lines(text).count(),
            CountedLines::Content => crate::workspace::size::LimitedFileKind::Status.count_lines(text),
        };
        Self { line_count, byte_count: text.len() }
    }

    pub fn fits(self, limit: SizeLimit) -> bool {
        self.line_count <= limit.max_lines && self.byte_count <= limit.max_bytes
    }
}

/// A block that may be retained. Candidates sort by descending priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate<Tier> {
    /// No block of a later tier is retained if one of this tier does not fit.
    pub tier: Tier,
    pub position: usize,
    /// No later block of the group is retained if this one does not fit.
    pub group: usize,
    pub block_index: usize,
}

pub(super) struct Selection<'s> {
    outline: &'s Outline<'s>,
    blocks: &'s [Block],
    counted_lines: CountedLines,
    pub limit: SizeLimit,
    /// The size of the text that the caller adds.
    pub reserved_size: TextSize,
    retained_size: TextSize,
    is_retained: Vec<bool>,
    /// The retained blocks, in the order in which they were selected.
    retained_indexes: Vec<usize>,
    /// The length of `retained_indexes` before each optional selection.
    checkpoints: Vec<usize>,
}

impl<'s> Selection<'s> {
    pub fn new(outline: &'s Outline<'s>, blocks: &'s [Block], counted_lines: CountedLines, limit: SizeLimit) -> Self {
        Self {
            outline,
            blocks,
            counted_lines,
            limit,
            reserved_size: TextSize::default(),
            retained_size: TextSize::default(),
            is_retained: vec![false; blocks.len()],
            retained_indexes: Vec::new(),
            checkpoints: Vec::new(),
        }
    }

    pub fn get_size(&self) -> TextSize {
        self.reserved_size + self.retained_size
    }

    fn get_text(&self, index: usize) -> &str {
        let block = &self.blocks[index];
        block.replacement.as_deref().unwrap_or_else(|| block.get_text(self.outline))
    }

    fn measure_block(&self, index: usize) -> TextSize {
        let block = &self.blocks[index];
        let byte_count = self.get_text(index).len();
        let line_count = match (self.counted_lines, &block.replacement) {
            (_, Some(replacement)) => TextSize::measure(replacement, self.counted_lines).line_count,
            // The lines of a block that cannot fit are not counted, since it may be measured once for each child.
            _ if byte_count > self.limit.max_bytes => 1,
            (CountedLines::All, None) => block.line_indexes.len(),
            (CountedLines::Content, None) => {
                let lines = self.outline.lines[block.line_indexes.clone()].iter().filter(|line| is_content(line));
                lines.count() - usize::from(block.kind == BlockKind::Title)
            }
        };
        TextSize { line_count, byte_count }
    }

    /// Retains the block `index` and its ancestors, even if they exceed the limit.
    pub fn pin_block(&mut self, index: usize) {
        self.add_with_ancestors(index, None);
    }

    /// Returns false as soon as the size exceeds `limit`.
    fn add_with_ancestors(&mut self, index: usize, limit: Option<SizeLimit>) -> bool {
        let mut next_index = Some(index);
        while let Some(index) = next_index.filter(|index| !self.is_retained[*index]) {
            self.is_retained[index] = true;
            self.retained_indexes.push(index);
            self.retained_size = self.retained_size + self.measure_block(index);
            if limit.is_some_and(|limit| !self.get_size().fits(limit)) {
                return false;
            }
            next_index = self.blocks[index].parent;
        }
        true
    }

    fn roll_back(&mut self, retained_count: usize) {
        self.retained_indexes.drain(retained_count..).for_each(|index| self.is_retained[index] = false);
    }

    /// Retains all of `indexes` and their ancestors, or nothing if they do not fit.
    pub fn try_retain(&mut self, indexes: &[usize]) -> bool {
        let (retained_count, retained_size) = (self.retained_indexes.len(), self.retained_size);
        let fits = indexes.iter().all(|index| self.add_with_ancestors(*index, Some(self.limit)));
        if fits {
            self.checkpoints.push(retained_count);
        } else {
            self.roll_back(retained_count);
            self.retained_size = retained_size;
        }
        fits
    }

    /// Retains `candidates` by priority, and returns whether all fit. A block that could not fit even as the first
    /// candidate is skipped, so that it does not displace the smaller blocks after it.
    pub fn retain_candidates<Tier: Copy + Ord>(&mut self, mut candidates: Vec<Candidate<Tier>>) -> bool {
        candidates.sort_unstable();
        let (initial_size, mut last_tier, mut closed_groups) = (self.get_size(), None, HashSet::new());
        for candidate in candidates {
            if last_tier.is_some_and(|tier| candidate.tier > tier) {
                break;
            }
            if !closed_groups.contains(&candidate.group)
                && !self.try_retain(&[candidate.block_index])
                && (initial_size + self.measure_block(candidate.block_index)).fits(self.limit)
            {
                last_tier = Some(candidate.tier);
                closed_groups.insert(candidate.group);
            }
        }
        last_tier.is_none()
    }

    /// Returns the retained text, after dropping the last selections if the blank lines between blocks make it exceed
    /// the limit. `assemble_text` joins the front matter and title with the other blocks.
    pub fn render(&mut self, assemble_text: impl Fn(&str, &str) -> String) -> String {
        let render_prefix = |retained_count: usize| {
            let mut indexes = self.retained_indexes[..retained_count].to_vec();
            indexes.sort_unstable();
            let title_position = indexes.iter().position(|index| self.blocks[*index].kind == BlockKind::Title);
            let has_front_matter =
                indexes.first().is_some_and(|index| self.blocks[*index].kind == BlockKind::FrontMatter);
            let (head, body) =
                indexes.split_at(title_position.map_or(usize::from(has_front_matter), |index| index + 1));
            assemble_text(&self.join_blocks(head), &self.join_blocks(body))
        };
        let fits = |count: &usize| TextSize::measure(&render_prefix(*count), self.counted_lines).fits(self.limit);
        let mut retained_count = self.retained_indexes.len();
        if !self.checkpoints.is_empty() && !fits(&retained_count) {
            retained_count = self.checkpoints[self.checkpoints.partition_point(fits).saturating_sub(1)];
        }
        let text = render_prefix(retained_count);
        self.roll_back(retained_count);
        text
    }

    /// Separates blocks that were not adjacent by a blank line, except within a list or a table.
    fn join_blocks(&self, indexes: &[usize]) -> String {
        let mut text = String::new();
        for (position, &index) in indexes.iter().enumerate() {
            let block = &self.blocks[index];
            let is_after_gap = position > 0 && (indexes[position - 1] + 1 < index || block.replacement.is_some());
            if is_after_gap && !text.ends_with("\n\n") {
                let is_compact = matches!(block.kind, BlockKind::Item(_) | BlockKind::TableRow)
                    && self.outline.lines[block.line_indexes.start - 1].kind != LineKind::Blank;
                text.push_str(if is_compact { "" } else { "\n" });
            }
            text.push_str(self.get_text(index));
        }
        text
    }

    /// Returns the blocks that are neither retained verbatim nor `is_omitted`, under copies of their ancestors.
    pub fn build_moved_text(&self, is_omitted: impl Fn(&str) -> bool) -> String {
        let is_moved = |(block, is_retained): (&Block, &bool)| {
            (!is_retained || block.replacement.is_some()) && !is_omitted(block.get_text(self.outline))
        };
        let mut is_included: Vec<bool> = self.blocks.iter().zip(&self.is_retained).map(is_moved).collect();
        for (index, block) in self.blocks.iter().enumerate().rev() {
            if let Some(parent) = block.parent.filter(|_| is_included[index]) {
                is_included[parent] = true;
            }
        }
        let included_blocks = self.blocks.iter().zip(is_included).filter(|(_, is_included)| *is_included);
        included_blocks.map(|(block, _)| block.get_text(self.outline)).collect()
    }
}

/// Joins the non-empty `parts` with one blank line between them.
pub(super) fn join_paragraphs(parts: &[&str]) -> String {
    let parts: Vec<&str> = parts.iter().map(|part| part.trim_matches('\n')).filter(|part| !part.is_empty()).collect();
    parts.join("\n\n") + "\n"
}
