//! Detects a STATUS.md that has been unchanged for too long.
//!
//! A clone, a checkout and a `touch` all update a file's mtime, so a file whose content matches HEAD is dated by the
//! commit that last changed it.

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::finding::{CheckFinding, FindingFactory};
use super::problem::{CheckErrorKind, CheckProblem};
use super::workstream::WorkstreamSummary;
use crate::diagnostic::Severity;
use crate::document::encoding;
use crate::git::{self, Repo};
use crate::settings::SettingKey;
use crate::workspace::{Project, files, status};

pub const STALE_DAYS: SettingKey = SettingKey::new(
    "internos.staleDays",
    "",
    "Age in days above which an unchanged STATUS.md is a warning. If unset, an age above 3 days is a notice.",
);

const NOTICE_DAYS: usize = 3;
const SECONDS_PER_DAY: i64 = 86_400;

pub(super) struct StalenessChecker<'a> {
    pub project: &'a Project,
    pub home: Option<&'a Repo>,
    pub factory: &'a FindingFactory,
    /// The age in days above which a finding is a warning. If `None`, findings are only notices.
    pub limit_days: Option<usize>,
    pub now: i64,
}

impl StalenessChecker<'_> {
    pub fn check_workstreams(&self, workstreams: &[WorkstreamSummary]) -> Vec<CheckFinding> {
        let days = i64::try_from(self.limit_days.unwrap_or(NOTICE_DAYS)).unwrap_or(i64::MAX);
        let cutoff_time = self.now.saturating_sub(days.saturating_mul(SECONDS_PER_DAY));
        let names: Vec<&str> = workstreams.iter().map(|summary| summary.workstream.name.as_str()).collect();
        let workstreams_dir = self.project.root().join("workstreams");
        let mut findings = Vec::new();
        let history = self.home.filter(|_| !names.is_empty()).map(|home| {
            git::last_change::find_last_changes(home, &workstreams_dir, &names, files::STATUS, cutoff_time)
        });
        let changes = history.transpose().unwrap_or_else(|error| {
            findings.push(self.apply_severity(
                self.factory.for_project_file("workstreams").convert_error(CheckErrorKind::UnreadableHistory, &error),
            ));
            None
        });
        for (index, summary) in workstreams.iter().enumerate() {
            let Some(mtime) = summary.status_mtime else { continue };
            let change = changes.as_ref().and_then(|changes| changes[index]);
            let commit_time =
                change.filter(|change| change.time < cutoff_time || !change.is_exact).and_then(|change| {
                    let raw_text = summary.workstream.dir.read_raw_text(files::STATUS).ok()??;
                    let text = change.matches_content(raw_text.as_bytes()).then(|| encoding::decode_text(&raw_text))?;
                    // If the history is truncated, the file's `Updated:` date is the best estimate.
                    let updated_time = parse_updated_time(&text).filter(|_| !change.is_exact);
                    Some(updated_time.map_or(change.time, |updated_time| updated_time.min(change.time)))
                });
            let change_time = commit_time.map_or(mtime, |commit_time| commit_time.min(mtime));
            if change_time < cutoff_time {
                findings.push(self.create_stale_finding(summary, change_time));
            }
        }
        findings
    }

    fn create_stale_finding(&self, summary: &WorkstreamSummary, change_time: i64) -> CheckFinding {
        let age_days = (self.now.saturating_sub(change_time) / SECONDS_PER_DAY) as usize;
        let problem = CheckProblem::StaleStatus { workstream: summary.workstream.name.clone(), age_days };
        self.apply_severity(
            self.factory.for_workstream_file(&summary.workstream, files::STATUS).create_finding(problem),
        )
    }

    fn apply_severity(&self, mut finding: CheckFinding) -> CheckFinding {
        finding.diagnostic.severity = if self.limit_days.is_some() { Severity::Warning } else { Severity::Notice };
        finding
    }
}

/// Returns the end of the day in `Updated:` as Unix seconds, if the date starts with the year.
fn parse_updated_time(status: &str) -> Option<i64> {
    let day: Date = status::StatusFields::parse(status).updated?.get(..10)?.replace(['/', '.'], "-").parse().ok()?;
    Some(day.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp().as_second() + SECONDS_PER_DAY)
}
