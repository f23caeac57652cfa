//! Branch names and object ids.

use std::str::FromStr;

use gix::bstr::ByteSlice;

use super::{FSCK_HINT, ObjectId};
use crate::error::{Error, Result};

/// A local branch, without `refs/heads/`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct BranchName(String);

impl BranchName {
    pub fn from_ref(full_name: &str) -> Option<Self> {
        full_name.strip_prefix("refs/heads/").map(|name| Self(name.to_owned()))
    }

    /// Returns the full ref name, which no tag can shadow.
    pub fn to_ref(&self) -> String {
        format!("refs/heads/{}", self.0)
    }
}

impl FromStr for BranchName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let branch = Self(name.trim_prefix("refs/heads/").to_owned());
        let is_valid = gix::validate::reference::branch_name(branch.to_ref().as_bytes().as_bstr()).is_ok();
        if !is_valid || branch.0.starts_with('-') || branch.0 == "@" {
            return Err(Error::usage(format!("`{name}` is not a valid branch name"))
                .with_hint("see `git help check-ref-format` for the syntax"));
        }
        Ok(branch)
    }
}

crate::text::impl_string_display!(BranchName);

pub fn parse_object_id(hex: &str) -> Result<ObjectId> {
    ObjectId::from_hex(hex.trim().as_bytes())
        .map_err(|_| Error::failed(format!("expected a hexadecimal object id, found `{hex}`")).with_hint(FSCK_HINT))
}

/// Abbreviates `id` for tables and messages.
pub fn abbreviate_id(id: ObjectId) -> String {
    id.to_hex_with_len(9).to_string()
}
