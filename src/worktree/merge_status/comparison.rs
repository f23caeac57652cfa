//! The cached comparison of a tip with a target, and its reuse after the target has gained commits.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::containment::find_version;
use super::detect::{MergeDetection, detect_merge_in_ranges};
use crate::error::Result;
use crate::git::{BString, ByteSlice, Commit, ObjectId, Repo, parse_object_id};
use crate::worktree::cache::HistoryCache;

/// How many cached comparisons with other target commits are tried before a full comparison.
const MAX_REUSE_ATTEMPTS: usize = 2;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Comparison {
    pub detection: MergeDetection,
    #[serde(rename = "ahead")]
    pub ahead_count: usize,
    #[serde(rename = "behind")]
    pub behind_count: usize,
    /// `None` if any new commit of the target can change `detection`.
    dependencies: Option<Dependencies>,
}

/// A detection remains valid while the target gains none of `root_commits` and changes none of `paths`.
#[derive(Clone, Serialize, Deserialize)]
struct Dependencies {
    /// The tip's own commits that have no own parent. The target cannot gain an own commit without one of these.
    root_commits: Vec<String>,
    paths: Vec<String>,
}

impl Comparison {
    pub fn find_cached(cache: &HistoryCache, tip: ObjectId, target: ObjectId) -> Option<Self> {
        cache.get(&format!("{}{target}", format_key_prefix(tip)))
    }

    pub fn get_or_compute(repo: &Repo, cache: &HistoryCache, tip: ObjectId, target: ObjectId) -> Result<Self> {
        let key_prefix = format_key_prefix(tip);
        cache.get_or_compute(format!("{key_prefix}{target}"), || {
            let mut earlier_comparisons: Vec<(String, Self)> = cache.list_by_prefix(&key_prefix);
            earlier_comparisons.sort_by_key(|(_, comparison)| std::cmp::Reverse(comparison.behind_count));
            for (old_target, comparison) in earlier_comparisons.into_iter().take(MAX_REUSE_ATTEMPTS) {
                // Ignore errors: `git gc` may have deleted the old target.
                if let Ok(Some(comparison)) = comparison.advance_target(repo, &old_target, target) {
                    return Ok(comparison);
                }
            }
            Self::compute(repo, tip, target)
        })
    }

    fn compute(repo: &Repo, tip: ObjectId, target: ObjectId) -> Result<Self> {
        let (own_commits, target_commits) =
            (repo.list_commits_between(target, tip)?, repo.list_commits_between(tip, target)?);
        let (detection, paths) = detect_merge_in_ranges(repo, tip, target, &own_commits, &target_commits)?;
        let dependencies = paths.and_then(|paths| Dependencies::new(&own_commits, &paths));
        Ok(Self { detection, ahead_count: own_commits.len(), behind_count: target_commits.len(), dependencies })
    }

    /// Converts this comparison with `old_target` into one with `target`, reading only the commits between the two.
    /// Returns `None` if those commits may change the detection.
    fn advance_target(self, repo: &Repo, old_target: &str, target: ObjectId) -> Result<Option<Self>> {
        let Some(Dependencies { root_commits, paths }) = &self.dependencies else { return Ok(None) };
        let old_target = parse_object_id(old_target)?;
        let new_commits = repo.list_commits_between(old_target, target)?;
        let first_parents: HashMap<_, _> =
            new_commits.iter().filter_map(|commit| Some((commit.id, *commit.parents.first()?))).collect();
        // A path's history includes a side branch only if its merge changed the path against the first parent.
        let first_parent_line =
            Vec::from_iter(std::iter::successors(Some(target), |commit| first_parents.get(commit).copied()));
        if first_parent_line.last() != Some(&old_target)
            || new_commits.iter().any(|commit| root_commits.contains(&commit.id.to_string()))
        {
            return Ok(None);
        }
        let trees = first_parent_line.iter().map(|commit| repo.read_tree_id(*commit)).collect::<Result<Vec<_>>>()?;
        for path in paths {
            let versions = trees.iter().map(|tree| find_version(repo, *tree, path.as_bytes().as_bstr()));
            if versions
                .collect::<Result<Vec<_>>>()?
                .array_windows()
                .any(|[new_version, old_version]| new_version != old_version)
            {
                return Ok(None);
            }
        }
        Ok(Some(Self { behind_count: self.behind_count + new_commits.len(), ..self }))
    }
}

impl Dependencies {
    /// Returns `None` if one of `paths` is not UTF-8, which the cache cannot store.
    fn new(own_commits: &[Commit], paths: &BTreeSet<BString>) -> Option<Self> {
        let own_ids: HashSet<ObjectId> = own_commits.iter().map(|commit| commit.id).collect();
        let is_root = |commit: &&Commit| !commit.parents.iter().any(|parent| own_ids.contains(parent));
        Some(Self {
            root_commits: own_commits.iter().filter(is_root).map(|commit| commit.id.to_string()).collect(),
            paths: paths.iter().map(|path| path.to_str().ok().map(str::to_owned)).collect::<Option<_>>()?,
        })
    }
}

fn format_key_prefix(tip: ObjectId) -> String {
    format!("comparison {tip} ")
}
