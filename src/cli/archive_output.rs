//! The output of `workstream archive` and `project archive`.

use crate::cli::arguments::FormatArgs;
use crate::cli::{Context, ExitStatus};
use crate::error::Result;
use crate::operations::archive::ArchiveResult;
use crate::text::format_truncated_list;

pub fn print_archive_result(context: &Context, format: FormatArgs, result: &ArchiveResult) -> Result<ExitStatus> {
    if !result.open_tasks.is_empty() {
        context.ui.print_warning(format_args!(
            "these tasks in TICK.md are still open: {}",
            format_truncated_list(&result.open_tasks)
        ));
        context.ui.print_hint("`git internos task done ID` marks one as done");
    }
    context.ui.print_result(format.get_or_text(), result, |result| {
        format!("Archived {} in {}{}", result.name, result.path.display(), format_commit_line(result.commit.as_deref()))
    })?;
    context.report_skipped_hooks(&result.skipped_hooks);
    if result.is_staged {
        context.ui.print_note("The move is staged. Commit it together with PROJECT.md.");
    }
    Ok(ExitStatus::SUCCESS)
}

/// Formats the last output line for the commit `id`. Returns an empty string if `id` is `None`.
pub fn format_commit_line(id: Option<&str>) -> String {
    id.map_or_default(|id| format!("\nCommitted {}", &id[..9]))
}
