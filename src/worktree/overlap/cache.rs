//! The cached result of the last comparison, for callers that must be fast. It is always reported with its age.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use super::{MergeOutcome, Overlap};
use crate::git::RepoPaths;
use crate::text::{format_age, truncate_to_bytes};

const CACHE_FILE: &str = "cache/overlaps.json";
const MAX_OVERLAPS_PER_CHECKOUT: usize = 5;
const MAX_AGE: Duration = Duration::from_hours(24);

#[derive(Serialize, Deserialize)]
struct CachedOverlap {
    #[serde(rename = "other")]
    other_path: Option<PathBuf>,
    text: String,
}

/// Writes `overlaps` to the cache file, ignoring errors: without the file, `recall` only omits the overlaps.
pub(super) fn write_cache(repo: &RepoPaths, overlaps: &[Overlap]) -> Option<()> {
    let mut overlaps_by_path: BTreeMap<&PathBuf, Vec<CachedOverlap>> = BTreeMap::new();
    for overlap in
        overlaps.iter().filter(|overlap| overlap.other_side.path.is_some() || overlap.outcome != MergeOutcome::Clean)
    {
        for (own_side, other) in [(&overlap.worktree, &overlap.other_side), (&overlap.other_side, &overlap.worktree)] {
            if let Some(entries) = own_side.path.as_ref().map(|path| overlaps_by_path.entry(path).or_default())
                && entries.len() < MAX_OVERLAPS_PER_CHECKOUT
            {
                entries.push(CachedOverlap {
                    other_path: other.path.clone(),
                    text: truncate_to_bytes(&overlap.format_against(other), 300).into(),
                });
            }
        }
    }
    let path = repo.get_state_dir().join(CACHE_FILE);
    if overlaps_by_path.is_empty() {
        return fs::remove_file(path).ok();
    }
    crate::worktree::cache::save_json(&path, &overlaps_by_path)
}

/// The overlaps that one checkout had at the last comparison.
pub struct CachedOverlaps {
    age: Duration,
    overlaps: Vec<CachedOverlap>,
}

impl fmt::Display for CachedOverlaps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let age = format_age(self.age.as_secs() as i64);
        writeln!(f, "As of {age} ago (`git internos worktree overlap` compares again), this worktree:")?;
        self.overlaps.iter().try_for_each(|overlap| writeln!(f, "- {}", overlap.text))
    }
}

/// Returns `None` if `checkout` has no overlap, or the cache is missing or older than [`MAX_AGE`].
pub fn read_cached_overlaps(checkout: &RepoPaths) -> Option<CachedOverlaps> {
    let path = checkout.get_state_dir().join(CACHE_FILE);
    let age = crate::document::get_file_age(&path)?;
    let mut overlaps_by_path: BTreeMap<PathBuf, Vec<CachedOverlap>> =
        serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    let mut overlaps = overlaps_by_path.remove(checkout.work_dir.as_ref()?).filter(|_| age < MAX_AGE)?;
    overlaps.retain(|overlap| overlap.other_path.as_ref().is_none_or(|other_path| other_path.exists()));
    (!overlaps.is_empty()).then_some(CachedOverlaps { age, overlaps })
}
