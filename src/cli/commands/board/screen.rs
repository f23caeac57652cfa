//! Fitting the board's sections into the terminal.

use std::io;

use super::sections::{self, BoardSection};
use crate::cli::table::Table;
use crate::cli::ui::Ui;
use crate::operations::board::Board;

/// The minimum screen height, in lines, at which sections are separated by blank lines.
const MIN_HEIGHT_FOR_SPACING: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Screen {
    width: usize,
    height: usize,
    color_choice: anstream::ColorChoice,
}

impl Screen {
    /// Uses the terminal size, minus one line for the prompt. Without a terminal, uses 80 columns and unlimited height.
    pub fn from_ui(ui: &Ui) -> Self {
        let size = rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
        let (width, height) = size.map_or((80, usize::MAX), |size| (size.ws_col.into(), usize::from(size.ws_row) - 1));
        Self { width, height, color_choice: ui.get_color_choice() }
    }

    pub fn render_board(self, board: &Board) -> String {
        let mut sections = sections::build_sections(board);

        // In round-robin order, each section switches to its next more detailed table if that fits.
        for _ in 0..sections.iter().map(|section| section.detailed_tables.len()).max().unwrap_or(0) {
            for index in 0..sections.len() {
                let Some(detailed_table) = sections[index].detailed_tables.pop_front() else { continue };
                let previous_height = self.compute_height(&sections);
                let previous_table = std::mem::replace(&mut sections[index].table, detailed_table);
                if self.compute_height(&sections) > self.height.max(previous_height) {
                    sections[index].table = previous_table;
                }
            }
        }
        while self.compute_height(&sections) > self.height
            && let Some(tallest_section) = sections
                .iter_mut()
                .filter(|section| section.table.get_height() > 2)
                .max_by_key(|section| section.table.get_height())
        {
            tallest_section.table.truncate(tallest_section.table.get_height() - 1);
            tallest_section.hidden_row_count += 1;
        }
        let mut text = self.render_table(sections::build_title(board), None);
        let gaps: Vec<bool> = self.compute_gaps(&sections).collect();
        for (section, has_gap) in sections.into_iter().zip(gaps) {
            text.extend([
                if has_gap { "\n" } else { "" },
                &self.render_table(section.table, section.untruncated_column),
            ]);
            text.extend(
                (section.hidden_row_count > 0)
                    .then(|| self.render_table(sections::build_truncation_line(section.hidden_row_count), None)),
            );
        }
        text.split_inclusive('\n').take(self.height.max(1)).collect()
    }

    fn render_table(self, mut table: Table, untruncated_column: Option<usize>) -> String {
        table.fit_to_width(self.width, untruncated_column);
        table.render(self.color_choice)
    }

    /// Yields whether a blank line precedes each section. Adjacent one-line sections are not separated.
    fn compute_gaps(self, sections: &[BoardSection]) -> impl Iterator<Item = bool> {
        let is_spaced = self.height >= MIN_HEIGHT_FOR_SPACING;
        let is_single_line = |index: usize| sections[index].table.get_height() == 1;
        (0..sections.len())
            .map(move |index| is_spaced && !(index > 0 && is_single_line(index - 1) && is_single_line(index)))
    }

    /// Returns the number of lines that the title and `sections` occupy.
    fn compute_height(self, sections: &[BoardSection]) -> usize {
        let table_height: usize =
            sections.iter().map(|section| section.table.get_height() + usize::from(section.hidden_row_count > 0)).sum();
        1 + table_height + self.compute_gaps(sections).filter(|has_gap| *has_gap).count()
    }
}
