//! In-memory merges. No object is written to the repository, and no merge driver runs.

mod commit;

use std::collections::BTreeSet;

use gix::merge::tree::TreatAsUnresolved;
use gix::merge::{blob, plumbing};
use gix::odb::memory::Storage;
use gix::worktree::stack::state::attributes::Source;
use rayon::prelude::*;

pub use self::commit::{InMemoryCommit, UncommittedEdit, build_in_memory_commit, list_uncommitted_edits};
use super::{BString, ObjectId, Repo};
use crate::error::Result;

/// The paths of one conflict: several if a rename is involved.
pub type ConflictPaths = BTreeSet<BString>;

/// The conflicts of merging each of `pairs`, whose ids may refer to `commits`. The git attributes are read from the
/// commit `attribute_source`.
pub fn merge_in_memory(
    repo: &Repo,
    attribute_source: ObjectId,
    commits: Vec<InMemoryCommit>,
    pairs: &[(ObjectId, ObjectId)],
) -> Result<Vec<Result<Vec<ConflictPaths>>>> {
    let mut object_storage = Storage::default();
    commits.into_iter().for_each(|mut commit| object_storage.extend(commit.objects.drain()));
    let mut gix_repo = repo.with_object_cache()?.get_gix()?.clone();
    gix_repo.objects.set_object_memory(object_storage);
    let attribute_source = gix_repo.index_from_tree(&repo.read_tree_id(attribute_source)?)?;
    let chunks = pairs.par_chunks(pairs.len().div_ceil(rayon::current_num_threads()).max(8));
    let merge_result = chunks.map_with(gix_repo, |gix_repo, pairs| merge_pairs(gix_repo, &attribute_source, pairs));
    Ok(merge_result.collect::<Result<Vec<_>>>()?.concat())
}

fn merge_pairs(
    repo: &gix::Repository,
    attribute_source: &gix::index::State,
    pairs: &[(ObjectId, ObjectId)],
) -> Result<Vec<Result<Vec<ConflictPaths>>>> {
    let attributes = repo.attributes_only(attribute_source, Source::IdMapping)?.detach();
    let diff_mode = gix::diff::blob::pipeline::Mode::ToGit;
    let mut diff_cache = gix::diff::resource_cache(repo, diff_mode, attributes.clone(), Default::default())?;
    let (filters, attributes) = gix::filter::Pipeline::new(repo, attributes)?.into_parts();
    let pipeline = blob::Pipeline::new(Default::default(), filters, Default::default());
    let no_drivers = Vec::new();
    let mut blob_merger =
        blob::Platform::new(pipeline, blob::pipeline::Mode::ToGit, attributes, no_drivers, Default::default());
    let options = plumbing::commit::Options { tree_merge: repo.tree_merge_options()?.into(), ..Default::default() };
    let mut graph = repo.revision_graph()?;
    let merge_pair = |&(ours, theirs): &(ObjectId, ObjectId)| {
        let (labels, abbreviate) = (Default::default(), &mut |_: &gix::oid| String::new());
        let (context, options) = (Default::default(), options.clone());
        let merge_result = plumbing::commit(
            ours,
            theirs,
            labels,
            &mut graph,
            &mut diff_cache,
            &mut blob_merger,
            repo,
            abbreviate,
            context,
            options,
        );
        let conflicts = merge_result?.tree_merge.conflicts;
        let unresolved_conflicts = conflicts.iter().filter(|conflict| conflict.is_unresolved(TreatAsUnresolved::git()));
        let collect_paths = |conflict: &plumbing::tree::Conflict| {
            let sides = [&conflict.ours, &conflict.theirs].into_iter();
            sides.flat_map(|side| [side.source_location().to_owned(), side.location().to_owned()]).collect()
        };
        Ok(unresolved_conflicts.map(collect_paths).collect())
    };
    Ok(pairs.iter().map(merge_pair).collect())
}
