//! The staged-commit report of the git hooks and `check --staged`.

use super::Context;
use crate::diagnostic::Diagnostic;
use crate::error::Result;
use crate::operations::commit_check;
use crate::operations::commit_check::{CommitCheckResult, CommitContext, SizeViolation};
use crate::text::quote_for_shell;
use crate::workspace::Environment;

/// Checks the commit that git is about to create, or that the caller's index would produce.
pub fn check_pending_commit(context: &Context, environment: &Environment) -> Result<CommitCheckResult> {
    let merge_heads =
        std::env::vars_os().filter_map(|(name, _)| Some(name.to_str()?.strip_prefix("GITHEAD_")?.to_owned()));
    commit_check::check_staged_commit(
        environment,
        &CommitContext {
            index_file: context.get_path_var("GIT_INDEX_FILE"),
            merge_heads: merge_heads.collect(),
            committer: Some(context.read_caller_identity()?),
        },
    )
}

/// Formats `report`. Returns an empty string if it has no entries.
pub fn render_commit_report(report: &CommitCheckResult) -> String {
    let warnings = report.warnings.iter().map(Diagnostic::render);
    let size_violations = report.size_violations.iter().map(render_size_violation);
    let violations = report.violations.iter().map(Diagnostic::render);
    warnings.chain(size_violations).chain(violations).chain(report.notices.iter().map(Diagnostic::render)).collect()
}

pub fn render_size_violation(violation: &SizeViolation) -> String {
    let path = violation.path.display();
    let label = match (violation.is_blocking(), violation.is_staged) {
        (false, _) => "notice: ",
        (true, false) => "the live file ",
        (true, true) => "",
    };
    let mut text: String =
        violation.violations.iter().map(|limit_violation| format!("{label}{path} {limit_violation}\n")).collect();
    text.extend(violation.added_lines.iter().map(|line| format!("    +{line}\n")));
    if violation.omitted_line_count > 0 {
        text.push_str(&format!("    and {} more added lines\n", violation.omitted_line_count));
    }
    if violation.is_blocking() {
        text.push_str(&format!("  move the excess text to another file with: {}\n", violation.hint));
        if violation.is_staged {
            text.push_str(&format!(
                "  then stage the result with: git add {}\n",
                quote_for_shell(violation.path.parent().unwrap_or(&violation.path))
            ));
        }
    }
    text
}
