//! Splits a state file into the smallest units that can move on their own.

use std::ops::Range;

use crate::document::lines::{Line, LineKind};
use crate::workspace::status::outline::{Outline, ends_mid_sentence, is_journal_link, is_rule, is_table_delimiter};
use crate::workspace::status::{PRETTIER_IGNORE_LINE, StatusValue};

/// The length from which a line that does not end a sentence is assumed to be wrapped.
const WRAPPED_LINE_BYTES: usize = 60;
/// A longer paragraph is split, so that its start can remain.
const MAX_PARAGRAPH_LINES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BlockKind {
    FrontMatter,
    Title,
    Heading(u8),
    /// A line that ends in a colon and introduces the list or paragraph after it.
    Label,
    TableHeader,
    TableRow,
    /// A list item with its indentation. Its nested items are separate blocks.
    Item(usize),
    Rule,
    /// A sentence or line of a paragraph, a fenced code block or a comment.
    Text,
}

/// A unit of text with the blank lines after it.
pub(super) struct Block {
    pub kind: BlockKind,
    pub line_indexes: Range<usize>,
    /// The index of the heading, label, table header or list item that contains it.
    pub parent: Option<usize>,
    pub has_children: bool,
    /// The text that replaces it if it is retained. The original then moves.
    pub replacement: Option<String>,
}

impl Block {
    pub fn get_text<'a>(&self, outline: &Outline<'a>) -> &'a str {
        let lines = &outline.lines[self.line_indexes.clone()];
        &outline.source[lines[0].span.start..lines[lines.len() - 1].span.end]
    }

    pub fn get_first_line<'o, 'a>(&self, outline: &'o Outline<'a>) -> &'o Line<'a> {
        &outline.lines[self.line_indexes.start]
    }

    /// Whether it only introduces other blocks, so that it is retained only with one of them.
    pub fn is_container(&self) -> bool {
        self.has_children && !matches!(self.kind, BlockKind::Item(_))
    }

    fn can_contain(&self, kind: BlockKind) -> bool {
        match (self.kind, kind) {
            (BlockKind::Heading(level), BlockKind::Heading(child_level)) => level < child_level,
            (BlockKind::Item(indent), BlockKind::Item(child_indent)) => indent < child_indent,
            (BlockKind::Heading(_), _)
            | (BlockKind::Label, BlockKind::Item(_))
            | (BlockKind::TableHeader, BlockKind::TableRow) => true,
            _ => false,
        }
    }
}

/// The index of the block that contains the line `line_index`.
pub(super) fn find_block(blocks: &[Block], line_index: usize) -> usize {
    blocks.partition_point(|block| block.line_indexes.end <= line_index)
}

/// Each of `values` starts a block, and its wrapped lines stay in that block.
pub(super) fn parse_blocks(outline: &Outline, values: &[StatusValue]) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut ancestors: Vec<usize> = Vec::new();
    let (mut is_in_comment, mut joined_end) = (false, 0);
    let last_comment_end = outline.source.rfind("-->").unwrap_or(0);
    let mut values = values.iter().peekable();
    for (index, line) in outline.lines.iter().enumerate() {
        let value = std::iter::from_fn(|| values.next_if(|value| value.line_indexes.start <= index)).last();
        let kind = classify_line(outline, index);
        let starts_block = blocks.last().is_none_or(|block| match line.kind {
            LineKind::Blank | LineKind::FrontMatter | LineKind::FrontMatterDelimiter => false,
            _ if is_in_comment || index < joined_end => false,
            LineKind::Text if block.get_text(outline) == PRETTIER_IGNORE_LINE => false,
            _ => value.is_some() || starts_block(outline, index, kind, block),
        });
        if let Some(heading) = outline.get_heading(index) {
            joined_end = heading.body_index;
        } else if let Some(value) = value {
            let is_wrapped = |line: &&Line| line.kind == LineKind::Text && line.parse_list_item().is_none();
            let later_lines = &outline.lines[index + 1..value.line_indexes.end];
            joined_end = index + 1 + later_lines.iter().take_while(is_wrapped).count();
        }
        if line.kind != LineKind::Code {
            let raw_line = &outline.source[line.span.clone()];
            is_in_comment = raw_line.rfind("<!--").map_or(is_in_comment && !raw_line.contains("-->"), |offset| {
                !raw_line[offset..].contains("-->") && line.span.end <= last_comment_end
            });
        }
        if let Some(block) = blocks.last_mut().filter(|_| !starts_block) {
            block.line_indexes.end = index + 1;
            continue;
        }
        // A label also introduces the text directly under it, but no field.
        let is_adjacent = index > 0 && outline.lines[index - 1].kind != LineKind::Blank;
        let is_parent = |block: &Block| match (block.kind, kind) {
            (BlockKind::Label, _) if value.is_some() => false,
            (BlockKind::Label, BlockKind::Text | BlockKind::TableHeader) => is_adjacent || !block.has_children,
            _ => block.can_contain(kind),
        };
        while ancestors.pop_if(|ancestor| !is_parent(&blocks[*ancestor])).is_some() {}
        let parent = ancestors.last().copied();
        if let Some(parent) = parent {
            blocks[parent].has_children = true;
        }
        ancestors.push(blocks.len());
        blocks.push(Block { kind, line_indexes: index..index + 1, parent, has_children: false, replacement: None });
    }
    blocks
}

/// The kind of a block that starts with the line `index`.
fn classify_line(outline: &Outline, index: usize) -> BlockKind {
    let line = &outline.lines[index];
    match outline.get_heading(index) {
        Some(heading) if heading.is_title => BlockKind::Title,
        Some(heading) => BlockKind::Heading(heading.level),
        None => match line.kind {
            LineKind::FrontMatterDelimiter | LineKind::Blank => BlockKind::FrontMatter,
            LineKind::Text if is_rule(line) => BlockKind::Rule,
            LineKind::Text if line.parse_list_item().is_some() => BlockKind::Item(line.get_indent()),
            LineKind::Text if outline.lines.get(index + 1).is_some_and(is_table_delimiter) => BlockKind::TableHeader,
            LineKind::Text if line.text.starts_with('|') => BlockKind::TableRow,
            LineKind::Text if line.text.trim_end_matches(['*', '_']).ends_with(':') => BlockKind::Label,
            _ => BlockKind::Text,
        },
    }
}

/// Whether the line `index`, which is classified as `kind`, does not continue `previous_block`.
fn starts_block(outline: &Outline, index: usize, kind: BlockKind, previous_block: &Block) -> bool {
    let (line, previous) = (&outline.lines[index], &outline.lines[index - 1]);
    if matches!(
        previous_block.kind,
        BlockKind::FrontMatter | BlockKind::Title | BlockKind::Heading(_) | BlockKind::Rule
    ) {
        return true;
    }
    let is_indented = outline.source[line.span.clone()].starts_with([' ', '\t']);
    match (line.kind, kind) {
        (LineKind::Code, _) => previous.kind != LineKind::Code && !is_indented,
        (LineKind::Comment, _) => previous.kind == LineKind::Blank && !is_indented,
        _ if is_table_delimiter(line) => false,
        (_, BlockKind::Text | BlockKind::Label) if is_indented => false,
        (_, BlockKind::Text | BlockKind::Label) => {
            let is_wrapped = ends_mid_sentence(previous.text)
                || (previous.text.len() >= WRAPPED_LINE_BYTES && !previous.text.ends_with(['.', '!', '?', '|']));
            let is_in_item = matches!(previous_block.kind, BlockKind::Item(_)) && kind == BlockKind::Text;
            previous.kind != LineKind::Text
                || !(is_wrapped || is_in_item)
                || previous_block.line_indexes.len() >= MAX_PARAGRAPH_LINES
                || is_journal_link(line)
        }
        _ => true,
    }
}
