//! Cells of Markdown tables.

/// Escapes `text` as one cell of a Markdown table.
pub fn escape_table_cell(text: &str) -> String {
    text.replace('\\', "\\\\").replace('|', "\\|").replace('<', "\\<").replace(char::is_control, " ")
}

/// Formats `text` as a table cell that is one code span, even if `text` contains backticks.
pub fn format_code_cell(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", text.replace('|', "\\|").replace(char::is_control, " "))
}
