//! `core.ignoreCase` and `core.precomposeUnicode`: the spellings of a path that name the same file.

use std::borrow::Cow;

/// The default distinguishes all spellings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PathFolding {
    pub ignores_case: bool,
    pub precomposes_unicode: bool,
}

impl PathFolding {
    /// `path` as git stores it in the index.
    pub fn precompose(self, path: &str) -> Cow<'_, str> {
        if self.precomposes_unicode { gix::utils::str::precompose(path.into()) } else { path.into() }
    }

    /// A string that is equal for all spellings of `path`. Like git, it folds the case of ASCII letters only.
    pub fn fold(self, path: &str) -> Cow<'_, str> {
        let path = self.precompose(path);
        if self.ignores_case { path.to_ascii_lowercase().into() } else { path }
    }
}
