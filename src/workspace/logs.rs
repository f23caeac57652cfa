//! A workstream's append-only logs, and the dates that record its last activity.

use jiff::ZonedDateTime;
use jiff::civil::Date;

use super::reflow::split_joined_fields;
use super::{Workstream, files};
use crate::document::fields;
use crate::error::Result;
use crate::text::SingleLine;

/// The append-only logs, for which a merge can keep both sides.
pub const APPEND_ONLY_FILES: [&str; 3] = [files::DECISIONS, files::SESSIONS, files::JOURNAL];

#[derive(Clone, Debug)]
pub struct Decision {
    pub title: SingleLine,
    /// The text of the decision, if `title` is not sufficient.
    pub decision: Option<SingleLine>,
    pub rationale: SingleLine,
    pub impact: Option<SingleLine>,
}

impl Workstream {
    /// Formats a line of SESSIONS.md without its timestamp.
    pub fn format_session_entry(id: Option<&SingleLine>, summary: Option<&SingleLine>) -> String {
        let id = escape_nonempty(id).map_or("(session ended)".to_owned(), |id| id.replace('·', "-"));
        escape_nonempty(summary).map_or_else(|| id.clone(), |summary| format!("{id} · {summary}"))
    }

    /// Appends one line to SESSIONS.md and returns it.
    pub fn log_session(
        &self,
        now: &ZonedDateTime,
        id: Option<&SingleLine>,
        summary: Option<&SingleLine>,
    ) -> Result<String> {
        let line = format!("{} · {}", now.strftime("%Y-%m-%d %H:%M"), Self::format_session_entry(id, summary));
        let header = "# SESSIONS\n\nOne line for each stretch of work, the newest last.\n\n<!-- prettier-ignore -->\n";
        self.dir.append(files::SESSIONS, header, &format!("{line}\n"))?;
        Ok(line)
    }

    /// Sets `last_updated` in the BRIEF, if there is one.
    pub fn update_brief_date(&self, today: Date) -> Result<()> {
        if self.path().join(files::BRIEF).exists() {
            let (key, preceding_keys) = ("last_updated", ["thread_id", "project", "workstream", "owner", "created"]);
            let set_date = |brief: &str| {
                fields::set_field(&split_joined_fields(brief), key, key, &today.to_string(), &preceding_keys)
            };
            self.dir.edit(files::BRIEF, |brief| Ok(set_date(brief.unwrap_or_default())))?;
        }
        Ok(())
    }

    /// Appends an entry to DECISIONS.md and returns it.
    pub fn log_decision(&self, decision: &Decision, today: Date) -> Result<String> {
        // A union merge keeps only one of two equal last lines, so `status` must not come last.
        let bullets = [
            ("decision", escape_nonempty(decision.decision.as_ref()).or(escape_nonempty(Some(&decision.title)))),
            ("status", Some("active".to_owned())),
            ("rationale", escape_nonempty(Some(&decision.rationale))),
            ("impact", escape_nonempty(decision.impact.as_ref())),
        ];
        let mut entry = format!("## {today} — {}\n\n", fields::escape_value(decision.title.as_str()));
        entry.extend(bullets.into_iter().filter_map(|(key, value)| Some(format!("- {key}: {}\n", value?))));
        self.dir.append(files::DECISIONS, &format!("# DECISIONS — {}\n", self.name), &format!("\n{entry}"))?;
        Ok(entry)
    }
}

fn escape_nonempty(text: Option<&SingleLine>) -> Option<String> {
    text.map(|text| fields::escape_value(text.as_str())).filter(|text| !text.is_empty())
}
