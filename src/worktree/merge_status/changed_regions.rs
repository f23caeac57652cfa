//! The regions of a file that a branch edited. A target commit that edits the file only elsewhere cannot have applied
//! the branch's change, so it need not be compared with each of the branch's versions.

use std::ops::Range;

use super::containment::{FileVersion, read_text};
use crate::error::Result;
use crate::git::{ByteSlice, Repo, diff_lines};

pub(super) struct ChangedRegions {
    /// The branch's final version.
    text: Vec<u8>,
    /// For each line boundary of `text`, whether it is in or next to a hunk from an earlier version.
    is_changed: Vec<bool>,
}

impl ChangedRegions {
    /// Returns `None` unless `final_version` is a text file. A version that is not text counts as empty.
    pub fn build(repo: &Repo, versions: &[FileVersion], final_version: FileVersion) -> Result<Option<Self>> {
        let Some(text) = read_version_text(repo, final_version)? else { return Ok(None) };
        let mut is_changed = vec![false; text.lines().count() + 2];
        for version in versions {
            let earlier_text = read_version_text(repo, *version)?.unwrap_or_default();
            for hunk in diff_lines(&earlier_text, &text) {
                is_changed[hunk.new_range.start.saturating_sub(1)..=hunk.new_range.end + 1].fill(true);
            }
        }
        Ok(Some(Self { text, is_changed }))
    }

    /// Whether `old_version` and `new_version` may differ in the regions.
    pub fn may_differ(&self, repo: &Repo, old_version: FileVersion, new_version: FileVersion) -> Result<bool> {
        if old_version.map(|entry| entry.kind) != new_version.map(|entry| entry.kind) {
            return Ok(true);
        }
        Ok(match (read_version_text(repo, old_version)?, read_version_text(repo, new_version)?) {
            (Some(old_version), Some(new_version)) => {
                self.list_deviations(&old_version) != self.list_deviations(&new_version)
            }
            _ => true,
        })
    }

    /// Lists the line ranges of the final version that `current_text` replaces in or next to a region, with their replacements.
    fn list_deviations<'a>(&self, current_text: &'a [u8]) -> Vec<(Range<usize>, Vec<&'a [u8]>)> {
        let state_lines: Vec<&[u8]> = current_text.lines_with_terminator().collect();
        diff_lines(&self.text, current_text)
            .into_iter()
            .filter(|hunk| self.is_changed[hunk.old_range.start..=hunk.old_range.end].contains(&true))
            .map(|hunk| (hunk.old_range, state_lines[hunk.new_range].to_vec()))
            .collect()
    }
}

fn read_version_text(repo: &Repo, version: FileVersion) -> Result<Option<Vec<u8>>> {
    version.map_or(Ok(None), |entry| read_text(repo, entry))
}
