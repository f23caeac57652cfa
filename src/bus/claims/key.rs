//! Claim keys: their canonical form, the paths that they cover, and when two overlap.

use std::cell::OnceCell;

use globset::{GlobBuilder, GlobMatcher};

pub(super) const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
/// The prefix of an opaque key's stem. It cannot occur in a path key, since keys have no control characters.
pub(super) const OPAQUE_PREFIX: char = '\u{1}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KeyKind {
    /// A file, or a path that does not exist yet.
    File,
    Directory,
    Glob,
    /// A bare word that names no existing file. It may be a lock name or a future file, so it is treated as both.
    Word,
    Opaque,
}

impl KeyKind {
    const ALL: [Self; 5] = [Self::File, Self::Directory, Self::Glob, Self::Word, Self::Opaque];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Directory => "directory",
            Self::Glob => "glob",
            Self::Word => "word",
            Self::Opaque => "opaque",
        }
    }

    pub fn parse(text: &str) -> Self {
        Self::ALL.into_iter().find(|kind| kind.as_str() == text).unwrap_or(Self::Opaque)
    }
}

#[derive(Clone, Debug)]
pub(super) struct CanonicalKey {
    /// The key as it is displayed.
    pub text: String,
    /// The root-relative path that contains everything the key covers; empty for the root. Claims are indexed by it.
    pub stem: String,
    pub kind: KeyKind,
    matcher: OnceCell<Option<GlobMatcher>>,
    /// The key in lower case, if comparisons with it ignore case.
    lowercase_key: Option<Box<Self>>,
}

/// Yields `path` and its ancestor directories, ending with the root's empty stem.
pub(super) fn iter_ancestor_stems(path: &str) -> impl Iterator<Item = &str> {
    let parents = path.rmatch_indices('/').map(|(index, _)| &path[..index]);
    // An absolute path is outside the root.
    let is_inside = !path.starts_with(['/', OPAQUE_PREFIX]);
    let parents = parents.filter(|_| !path.starts_with(OPAQUE_PREFIX));
    std::iter::once(path).chain(parents).filter(|stem| !stem.is_empty()).chain(is_inside.then_some(""))
}

fn is_under(path: &str, stem: &str) -> bool {
    iter_ancestor_stems(path).any(|ancestor| ancestor == stem)
}

pub(super) fn parse_glob(pattern: &str) -> Result<globset::Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).build()
}

impl CanonicalKey {
    pub fn new(text: String, stem: String, kind: KeyKind) -> Self {
        Self { text, stem, kind, matcher: OnceCell::new(), lowercase_key: None }
    }

    /// Makes the comparisons that are called on this key ignore ASCII case, as git does with `core.ignoreCase`.
    pub fn ignore_case(&mut self) {
        self.lowercase_key = (self.kind != KeyKind::Opaque).then(|| Box::new(self.to_lowercase()));
    }

    fn to_lowercase(&self) -> Self {
        Self::new(self.text.to_ascii_lowercase(), self.stem.to_ascii_lowercase(), self.kind)
    }

    /// Whether `self` and `other` identify the same claim, regardless of spelling.
    pub fn is_same_key(&self, other: &Self) -> bool {
        if let Some(key) = &self.lowercase_key {
            return key.is_same_key(&other.to_lowercase());
        }
        match (self.kind, other.kind) {
            (KeyKind::Word, KeyKind::Word) => self.text == other.text,
            (KeyKind::Glob, _) | (_, KeyKind::Glob) => self.text == other.text,
            _ => self.stem == other.stem,
        }
    }

    /// Whether the key covers the file at `path`. A glob that matches a directory covers all of its contents.
    pub fn covers(&self, path: &str) -> bool {
        if let Some(key) = &self.lowercase_key {
            return key.covers(&path.to_ascii_lowercase());
        }
        if self.kind != KeyKind::Glob || !is_under(path, &self.stem) {
            return is_under(path, &self.stem);
        }
        let matcher = self.matcher.get_or_init(|| Some(parse_glob(self.get_pattern()).ok()?.compile_matcher()));
        let relative_path = path[self.stem.len()..].trim_start_matches('/');
        // Also compare literally: a route file such as `[id].tsx` contains glob syntax but is a file name.
        let is_match = |component: &str| {
            component == self.get_pattern() || matcher.as_ref().is_some_and(|glob| glob.is_match(component))
        };
        iter_ancestor_stems(relative_path).filter(|component| !component.is_empty()).any(is_match)
    }

    /// The part of a glob below its stem.
    fn get_pattern(&self) -> &str {
        self.text.get(self.stem.len()..).unwrap_or_default().trim_start_matches('/')
    }

    /// Whether both keys may cover the same existing or future file. Returns `true` if that cannot be determined.
    pub fn overlaps(&self, other: &Self) -> bool {
        if let Some(key) = &self.lowercase_key {
            return key.overlaps(&other.to_lowercase());
        }
        let is_lock_at_root = |word: &Self, other_key: &Self| {
            word.kind == KeyKind::Word && word.text == word.stem && other_key.stem.is_empty()
        };
        if self.is_same_key(other) {
            return true;
        }
        if !(is_under(&self.stem, &other.stem) || is_under(&other.stem, &self.stem))
            || is_lock_at_root(self, other)
            || is_lock_at_root(other, self)
        {
            return false;
        }
        match (self.kind, other.kind) {
            (KeyKind::Glob, KeyKind::Glob | KeyKind::Directory) => {
                may_match_same_path(&self.list_components(), &other.list_components())
            }
            (KeyKind::Glob, _) => is_under(&self.stem, &other.stem) || self.covers(&other.stem),
            (_, KeyKind::Glob) => other.overlaps(self),
            _ => true,
        }
    }

    fn list_components(&self) -> Vec<PathComponent<'_>> {
        let stem = self.stem.split('/').filter(|name| !name.is_empty()).map(PathComponent::Literal);
        let pattern = if self.kind == KeyKind::Glob { self.get_pattern() } else { "**" };
        // Brace alternatives that contain `/` cannot be compared by path component, so treat the pattern as `**`.
        let is_split = |component: &str| component.matches('{').count() != component.matches('}').count();
        let pattern = if pattern.split('/').any(is_split) { "**" } else { pattern };
        stem.chain(pattern.split('/').map(|component| {
            if component.contains(WILDCARDS) {
                PathComponent::Pattern(component)
            } else {
                PathComponent::Literal(component)
            }
        }))
        .collect()
    }
}

/// One path component of a glob.
#[derive(Clone, Copy, PartialEq)]
enum PathComponent<'a> {
    Literal(&'a str),
    Pattern(&'a str),
}

impl<'a> PathComponent<'a> {
    /// Returns the literal prefix and suffix of this component.
    fn get_literal_affixes(self) -> (&'a str, &'a str) {
        let is_special = |c: char| "*?[]{}\\".contains(c);
        match self {
            Self::Literal(name) => (name, name),
            Self::Pattern(text) => {
                (text.split(is_special).next().unwrap_or(""), text.rsplit(is_special).next().unwrap_or(""))
            }
        }
    }

    fn may_equal(self, other: Self) -> bool {
        match (self, other) {
            (Self::Literal(a), Self::Literal(b)) => a == b,
            (Self::Literal(name), Self::Pattern(pattern)) | (Self::Pattern(pattern), Self::Literal(name)) => {
                name == pattern || parse_glob(pattern).map_or(true, |glob| glob.compile_matcher().is_match(name))
            }
            _ => {
                let ((a_prefix, a_suffix), (b_prefix, b_suffix)) =
                    (self.get_literal_affixes(), other.get_literal_affixes());
                (a_prefix.starts_with(b_prefix) || b_prefix.starts_with(a_prefix))
                    && (a_suffix.ends_with(b_suffix) || b_suffix.ends_with(a_suffix))
            }
        }
    }
}

fn may_match_same_path(a: &[PathComponent], b: &[PathComponent]) -> bool {
    let recursive_wildcard = PathComponent::Pattern("**");
    let mut component_pairs =
        a.iter().zip(b).take_while(|(a, b)| **a != recursive_wildcard && **b != recursive_wildcard);
    if !component_pairs.all(|(a, b)| a.may_equal(*b)) {
        return false;
    }
    // Patterns that end in an extension match files, so `**/*.rs` and `**/*.md` do not overlap.
    let ends_with_extension = |components: &[PathComponent<'_>]| match components.last() {
        Some(glob @ PathComponent::Pattern(_)) => glob.get_literal_affixes().1.contains('.'),
        _ => false,
    };
    !(ends_with_extension(a) && ends_with_extension(b)) || a[a.len() - 1].may_equal(b[b.len() - 1])
}
