//! Converts a harness's [`SettingsFileSpec`] rows to the entries for this machine.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::editor::SettingsFormat;
use super::entry::{HOOK_COMMAND, SettingsEntry, SettingsFile};
use crate::document::encoding::decode_text_lossy;
use crate::harness_table::{
    EventSpec, GrantKinds, HookEvent, Integration, ListPrecedence, SettingsContent, SettingsFileSpec, UserPath,
};
use crate::tasks::TASK_FILE;
use crate::text::quote_for_shell;

pub const SKILL_TEXT: &str = include_str!("../../../skill/SKILL.md");
/// The flag that makes a hook in the user-level settings a no-op in projects that have not enabled it.
pub const REQUIRE_SETUP_FLAG: &str = "--where-set-up";

const MCP_SERVER_NAME: &str = "internos";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingsScope {
    Checkout,
    User,
}

pub struct SettingsBuilder {
    pub integration: &'static Integration,
    pub binary: PathBuf,
    pub home_dir: PathBuf,
    /// The directory of the user-level settings, if [`Integration::config_dir_variable`] is set.
    pub config_dir: Option<PathBuf>,
}

impl SettingsBuilder {
    /// Builds the entries of the settings file `spec`. `grants` are the paths that the sandbox must let the agent
    /// write.
    pub(super) fn build_file(&self, spec: &SettingsFileSpec, scope: SettingsScope, grants: &[String]) -> SettingsFile {
        let user_path = self.resolve_user_path(spec.user_path);
        let mut entries = Vec::new();
        for content in spec.contents {
            match *content {
                SettingsContent::Hooks => {
                    // A worktree hook replaces the harness's built-in handling, which other projects must keep.
                    let is_in_scope =
                        |spec: &&EventSpec| scope == SettingsScope::Checkout || !spec.event.is_worktree_event();
                    let events = self.integration.hooks.events.iter().filter(is_in_scope);
                    entries.extend(events.map(|spec| self.build_hook(spec, scope)));
                }
                SettingsContent::McpServer { keys, build_fields } => entries.push(SettingsEntry::Table {
                    keys: split_keys(&format!("{keys}.{MCP_SERVER_NAME}")),
                    fields: build_fields(&self.binary.to_string_lossy()).as_object().cloned().unwrap_or_default(),
                }),
                SettingsContent::McpApproval { .. } if scope == SettingsScope::User => {}
                SettingsContent::McpApproval { keys } => entries.push(SettingsEntry::Items {
                    keys: split_keys(keys),
                    items: vec![MCP_SERVER_NAME.to_owned()],
                    inherited: Vec::new(),
                }),
                SettingsContent::SandboxGrants { keys, precedence, path_kinds } => {
                    let (keys, mut items) = (split_keys(keys), grants.to_vec());
                    items.retain(|item| path_kinds != GrantKinds::Directories || !Path::new(item).ends_with(TASK_FILE));
                    let inherited_items = match (scope, precedence) {
                        (SettingsScope::Checkout, ListPrecedence::Override) => self.read_list(&user_path, &keys),
                        _ => Vec::new(),
                    };
                    entries.push(SettingsEntry::Items { keys, items, inherited: inherited_items });
                }
                SettingsContent::SchemaVersion(version) => {
                    entries.push(SettingsEntry::Required { key: "version".to_owned(), value: json!(version) });
                }
                SettingsContent::Skill => entries.push(SettingsEntry::Text(SKILL_TEXT.to_owned())),
            }
        }
        SettingsFile { path: if scope == SettingsScope::User { user_path } else { spec.path.into() }, entries }
    }

    fn resolve_user_path(&self, user_path: UserPath) -> PathBuf {
        match (user_path, &self.config_dir) {
            (UserPath::ConfigDir(name) | UserPath::RelocatableHome(name), Some(config_dir)) => config_dir.join(name),
            (UserPath::ConfigDir(name), None) => self.home_dir.join(format!(".{}", self.integration.name)).join(name),
            (UserPath::Home(name) | UserPath::RelocatableHome(name), _) => self.home_dir.join(name),
        }
    }

    /// Returns the strings at `keys` in the settings file `path`, or an empty list if the file cannot be read or
    /// parsed.
    fn read_list(&self, path: &Path, keys: &[String]) -> Vec<String> {
        let text = decode_text_lossy(std::fs::read(path).unwrap_or_default());
        SettingsFormat::from_path(path, self.integration.json_dialect).read_string_list(&text, keys)
    }

    fn build_hook(&self, spec: &EventSpec, scope: SettingsScope) -> SettingsEntry {
        let (binary, harness, protocol) =
            (quote_for_shell(&self.binary), self.integration.name, &self.integration.hooks);
        let flag = if scope == SettingsScope::User { format!(" {REQUIRE_SETUP_FLAG}") } else { String::new() };
        let invocation = format!("{binary} {HOOK_COMMAND} {harness} {}{flag}", spec.event.get_name());
        let command = match spec.event {
            // Without `exec`, the shell's working directory would keep the worktree in use.
            HookEvent::WorktreeRemove => format!("exec {invocation}"),
            // Exit status 1 is the only failure that no harness treats as a denial. Exit with 1 even if the binary is
            // missing or crashes.
            _ => format!("{invocation} || exit 1"),
        };
        let mut definition = (protocol.build_definition)(&command, spec.timeout_seconds);
        if spec.event == HookEvent::BeforeEdit {
            definition["matcher"] = (protocol.build_tool_matcher)(&protocol.edit_tools.join("|")).into();
        } else if let Some(matcher) = spec.matcher {
            definition["matcher"] = matcher.into();
        }
        SettingsEntry::Hook { event: spec.name.to_owned(), definition }
    }
}

fn split_keys(dotted_keys: &str) -> Vec<String> {
    dotted_keys.split('.').map(str::to_owned).collect()
}
