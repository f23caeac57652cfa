//! The checkouts that `setup` configures, and the paths in them that it must not write.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::error::Result;
use crate::git::{self, Repo};
use crate::workspace::CodeRepo;

pub(super) fn list_checkouts(repos: &[CodeRepo]) -> Result<Vec<Repo>> {
    let mut checkouts =
        repos.iter().map(|code_repo| code_repo.repo.list_checkouts()).collect::<Result<Vec<_>>>()?.concat();
    checkouts.retain(|checkout| checkout.work_dir.as_ref().is_some_and(|root| root.join(".git").exists()));
    Ok(checkouts)
}

pub(super) fn has_symlink_component(root: &Path, relative_path: &Path) -> bool {
    relative_path.ancestors().any(|prefix| prefix != Path::new("") && root.join(prefix).is_symlink())
}

#[derive(Default)]
pub(super) struct UnwritablePaths {
    /// The relative paths that, in at least one checkout, are protected or match a `!` ignore rule. Such a rule
    /// overrides the exclude rule that `setup` adds.
    pub redirected_paths: BTreeSet<PathBuf>,
    /// Absolute paths that are tracked or have a symlink component.
    pub protected_paths: Vec<PathBuf>,
}

impl UnwritablePaths {
    /// Finds which of `paths` must not be written in `checkouts`. `paths` are relative to the root of each checkout.
    pub fn find(checkouts: &[Repo], paths: &[PathBuf]) -> Result<Self> {
        let results: Vec<Result<Self>> =
            checkouts.to_vec().into_par_iter().map(|checkout| Self::find_in_checkout(&checkout, paths)).collect();
        let mut all_paths = Self::default();
        for result in results {
            let Self { redirected_paths, protected_paths } = result?;
            all_paths.redirected_paths.extend(redirected_paths);
            all_paths.protected_paths.extend(protected_paths);
        }
        Ok(all_paths)
    }

    fn find_in_checkout(checkout: &Repo, paths: &[PathBuf]) -> Result<Self> {
        let (root, index) = (checkout.require_work_dir()?, checkout.read_index()?);
        let (protected_paths, candidates): (Vec<_>, Vec<_>) =
            paths.iter().partition(|path| index.is_tracked(git::as_bytes(path)) || has_symlink_component(root, path));
        let negated_paths = checkout.match_negated_ignore_rules(&candidates)?;
        Ok(Self {
            redirected_paths: protected_paths.iter().copied().cloned().chain(negated_paths).collect(),
            protected_paths: protected_paths.iter().map(|path| root.join(path)).collect(),
        })
    }
}
