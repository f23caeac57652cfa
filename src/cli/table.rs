//! Tables with aligned columns, including for wide characters.

use anstream::ColorChoice;
use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::text::escape_control_chars;

#[derive(Clone, Debug)]
pub struct Cell {
    text: String,
    style: Style,
    truncation: Truncation,
}

/// How a cell is truncated when its column is too narrow.
#[derive(Clone, Debug)]
enum Truncation {
    End,
    Start,
    /// Truncate after a whole item. The vector contains the end offset of each item.
    Items(Vec<usize>),
}

impl Cell {
    pub fn with_style(text: impl AsRef<str>, style: Style) -> Self {
        Self {
            text: escape_control_chars(text.as_ref()).replace(['\n', '\t'], " "),
            style,
            truncation: Truncation::End,
        }
    }

    /// Creates a cell with `text`, or with a dimmed dash if `text` is `None` or empty.
    pub fn from_optional(text: Option<impl ToString>) -> Self {
        let text = text.map(|text| text.to_string()).filter(|text| !text.is_empty());
        text.map_or(Self::with_style("-", Style::new().dimmed()), Self::from)
    }

    /// Replaces the text and keeps the style.
    pub fn with_text(self, text: impl AsRef<str>) -> Self {
        Self::with_style(text, self.style)
    }

    /// Creates a cell that is truncated at the start, since the end of a path is its most significant part.
    pub fn from_path(text: impl AsRef<str>) -> Self {
        Self { truncation: Truncation::Start, ..Self::from(text) }
    }

    /// Creates a cell such as "a, b, c", which is truncated to "a, +2" in a narrow column.
    pub fn from_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let (mut text, mut item_ends) = (String::new(), Vec::new());
        for item in items {
            text.extend([if item_ends.is_empty() { "" } else { ", " }, &Self::from(item).text]);
            item_ends.push(text.len());
        }
        Self { text, style: Style::new(), truncation: Truncation::Items(item_ends) }
    }

    fn truncate(&mut self, width: usize) {
        let text = &self.text;
        if text.width() <= width {
            return;
        }
        let fits = |truncated_text: &String| truncated_text.width() <= width;
        let boundaries = text.char_indices().map(|(index, _)| index);
        let truncate_end = || boundaries.clone().map(|index| format!("{}…", &text[..index])).take_while(fits).last();
        let truncated_text = match &self.truncation {
            Truncation::End => truncate_end(),
            Truncation::Start => {
                boundaries.clone().rev().map(|index| format!("…{}", &text[index..])).take_while(fits).last()
            }
            Truncation::Items(item_ends) => {
                let format_prefix =
                    |(index, end): (usize, &usize)| format!("{}, +{}", &text[..*end], item_ends.len() - index - 1);
                item_ends.iter().enumerate().map(format_prefix).take_while(fits).last().or_else(truncate_end)
            }
        };
        self.text = truncated_text.unwrap_or_default();
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::with_style(text, Style::new())
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self::from_header_cells(headings.iter().map(|heading| Cell::with_style(heading, Style::new().bold())))
    }

    pub fn from_header_cells(headings: impl IntoIterator<Item = Cell>) -> Self {
        Self { rows: vec![headings.into_iter().collect()] }
    }

    pub fn add_row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    /// Returns the number of lines, including the header.
    pub fn get_height(&self) -> usize {
        self.rows.len()
    }

    /// Keeps the first `height` lines.
    pub fn truncate(&mut self, height: usize) {
        self.rows.truncate(height.max(1));
    }

    /// Narrows the widest columns until lines are at most `width` wide. The column at index `priority_column` is narrowed last.
    pub fn fit_to_width(&mut self, width: usize, priority_column: Option<usize>) {
        let mut widths: Vec<usize> =
            self.compute_column_widths().into_iter().map(|content_width| content_width.min(width)).collect();
        let available_width = width.saturating_sub(2 * (widths.len() - 1));
        while widths.iter().sum::<usize>() > available_width {
            let compute_weighted_width = |column: &usize| {
                if Some(*column) == priority_column { widths[*column] / 2 } else { widths[*column] * 2 }
            };
            let Some(widest_column) =
                (0..widths.len()).filter(|column| widths[*column] > 0).max_by_key(compute_weighted_width)
            else {
                break;
            };
            widths[widest_column] -= 1;
        }
        self.rows
            .iter_mut()
            .flat_map(|row| row.iter_mut().zip(&widths))
            .for_each(|(cell, width)| cell.truncate(*width));
    }

    fn compute_column_widths(&self) -> Vec<usize> {
        let measure_column = |column: usize| {
            self.rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.text.width()).max().unwrap_or(0)
        };
        (0..self.rows[0].len()).map(measure_column).collect()
    }

    pub fn render(&self, color_choice: ColorChoice) -> String {
        let widths = self.compute_column_widths();
        let mut text = String::new();
        for row in &self.rows {
            for (cell, width) in row.iter().zip(&widths) {
                let style = if color_choice == ColorChoice::Never { Style::new() } else { cell.style };
                text.push_str(&format!("{style}{}{style:#}{}", cell.text, " ".repeat(width + 2 - cell.text.width())));
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text
    }
}
