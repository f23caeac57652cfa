//! Determines from the attributes and the config how each blob is converted when it is checked out.

use gix::filter::plumbing::eol;
use gix::index::State;
use gix::index::entry::Mode;
use gix::worktree::stack::state::attributes::Source;

use crate::error::Result;
use crate::git::{BStr, ByteSlice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Conversion {
    None,
    /// The file may get CRLF line endings.
    LineEndings,
    /// A filter program, `working-tree-encoding` or `ident`, which git applies.
    Delegated,
}

/// The conversion of each entry of `index`, or `None` if gix would skip an attributes file that git reads.
pub(super) fn list_conversions(repo: &gix::Repository, index: &State) -> Result<Option<Vec<Conversion>>> {
    let is_attributes_file = |entry: &gix::index::Entry| entry.path(index).ends_with(b".gitattributes");
    if index.entries().iter().any(|entry| entry.mode != Mode::FILE && is_attributes_file(entry)) {
        return Ok(None);
    }
    let config = repo.config_snapshot();
    let smudge_drivers: Vec<&BStr> = (config.plumbing().sections_by_name("filter").into_iter().flatten())
        .filter(|section| section.value_names().any(|name| !name.eq_ignore_ascii_case("clean")))
        .filter_map(|section| section.header().subsection_name())
        .collect();
    let is_crlf_default = gix::filter::Pipeline::options(repo)?.eol_config.to_eol() == eol::Mode::CrLf;
    let mut stack = repo.attributes_only(index, Source::IdMapping)?;
    let mut matches = stack.selected_attribute_matches(["filter", "working-tree-encoding", "ident", "eol"]);
    let get_conversion = |entry: &gix::index::Entry| {
        if !matches!(entry.mode, Mode::FILE | Mode::FILE_EXECUTABLE) {
            return Ok(Conversion::None);
        }
        stack.at_entry(entry.path(index), Some(entry.mode))?.matching_attributes(&mut matches);
        let mut conversion = if is_crlf_default { Conversion::LineEndings } else { Conversion::None };
        for assignment in matches.iter_selected().map(|attribute| attribute.assignment) {
            let (is_set, value) = (assignment.state.is_set(), assignment.state.as_bstr());
            match assignment.name.as_str() {
                "filter" if value.is_some_and(|name| smudge_drivers.contains(&name)) => {
                    return Ok(Conversion::Delegated);
                }
                "working-tree-encoding" | "ident" if is_set || value.is_some() => return Ok(Conversion::Delegated),
                "eol" if value == Some(b"crlf".as_bstr()) => conversion = Conversion::LineEndings,
                _ => {}
            }
        }
        Ok(conversion)
    };
    index.entries().iter().map(get_conversion).collect::<Result<_>>().map(Some)
}
