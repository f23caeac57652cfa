//! The JSON that a harness writes to a hook's standard input.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::Read;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::bus::SessionOverride;
use crate::document::{MAX_FILE_BYTES, encoding};
use crate::error::{Error, Result};
use crate::harness_table::{HARNESSES, Harness, HookProtocol};
use crate::text::truncate_to_bytes;

const PATH_FIELDS: [&str; 4] = ["file_path", "notebook_path", "path", "target_file"];
const PATCH_HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

/// The union of the fields of all harnesses. Other fields, such as a tool's output, are not deserialized.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct HookPayload {
    session_id: Option<String>,
    conversation_id: Option<String>,
    agent_id: Option<String>,
    cwd: Option<PathBuf>,
    workspace_roots: Option<Vec<PathBuf>>,
    tool_name: Option<String>,
    tool_input: Value,
    stop_hook_active: Option<bool>,
    loop_count: Option<u64>,
    status: Value,
    name: Option<String>,
    worktree_name: Option<String>,
    pub worktree_path: Option<PathBuf>,
    /// The harness that sent the payload, if it identifies itself.
    #[serde(skip)]
    pub sender: Option<Harness>,
}

impl HookPayload {
    pub fn read(input: impl Read) -> Result<Self> {
        let mut bytes = Vec::with_capacity(8192);
        input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|cause| Error::from_cause(&cause))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(build_payload_error(format_args!("its size exceeds {} MiB", MAX_FILE_BYTES >> 20)));
        }
        let text = encoding::decode_text_lossy(bytes);
        if !text.trim_start().starts_with('{') {
            let prefix = truncate_to_bytes(text.trim(), 40);
            return Err(build_payload_error(format_args!("expected a JSON object, found {prefix:?}")));
        }
        Ok(Self { sender: detect_sender(&text), ..serde_json::from_str(&text).map_err(build_payload_error)? })
    }

    pub fn to_identity(&self, harness: Harness) -> SessionOverride {
        let session_id = self.conversation_id.clone().or_else(|| self.session_id.clone());
        SessionOverride { harness, session_id, subagent: self.agent_id.clone() }
    }

    pub fn is_from_subagent(&self) -> bool {
        self.agent_id.as_ref().is_some_and(|id| !id.trim().is_empty())
    }

    /// Returns the agent's working directory.
    pub fn find_cwd(&self) -> Option<&PathBuf> {
        self.cwd.iter().chain(self.workspace_roots.iter().flatten()).find(|dir| dir.is_absolute())
    }

    /// Returns the files that the tool changes, absolute or relative to the agent's working directory.
    pub fn list_edited_paths(&self, protocol: &HookProtocol) -> Vec<PathBuf> {
        if self.tool_name.as_deref().is_none_or(|tool| !protocol.edit_tools.contains(&tool)) {
            return Vec::new();
        }
        let field_paths = PATH_FIELDS.iter().filter_map(|field| self.tool_input[field].as_str());
        let patch = self.tool_input["command"].as_str().or(self.tool_input.as_str()).unwrap_or_default();
        field_paths.chain(parse_patch_paths(patch)).filter(|path| !path.is_empty()).map(PathBuf::from).collect()
    }

    /// Whether a hook has already extended this turn, or the user has interrupted it.
    pub fn must_stop(&self) -> bool {
        self.stop_hook_active == Some(true)
            || self.loop_count > Some(0)
            || self.status.as_str().is_some_and(|status| status != "completed")
    }

    pub fn get_worktree_name(&self) -> Option<&str> {
        self.name.as_deref().or(self.worktree_name.as_deref())
    }
}

fn detect_sender(payload: &str) -> Option<Harness> {
    let parse_keys = || serde_json::from_str::<HashMap<String, IgnoredAny>>(payload);
    // The substring search avoids parsing most payloads twice.
    let has_key = |key: &str| payload.contains(key) && parse_keys().is_ok_and(|keys| keys.contains_key(key));
    HARNESSES.iter().find(|descriptor| descriptor.payload_key.is_some_and(has_key)).map(|descriptor| descriptor.harness)
}

pub(super) fn build_payload_error(cause: impl Display) -> Error {
    Error::failed(format!("invalid hook payload: {cause}"))
        .with_hint("the harness may have changed its hook protocol; upgrade git-internos")
}

/// Returns the paths in a Codex patch. A header may be indented, except within an update section, where indentation
/// marks a context line.
fn parse_patch_paths(patch: &str) -> impl Iterator<Item = &str> {
    let mut in_update = false;
    patch.lines().filter_map(move |line| {
        let line = if in_update { line } else { line.trim_start() };
        let header = PATCH_HEADERS.iter().find(|header| line.starts_with(**header))?;
        in_update = header.contains("Update") || header.contains("Move");
        Some(line[header.len()..].trim())
    })
}
