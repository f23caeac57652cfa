//! The description of every harness: how it is detected, its hook protocol and its settings files.
//!
//! This module imports no other module of this crate, so every layer can use it. To add a harness, add a row to
//! `rows.rs`.

mod rows;

use clap::ValueEnum;
pub use rows::HARNESSES;
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Harness {
    ClaudeCode,
    Gemini,
    Copilot,
    OpenCode,
    Amp,
    Codex,
    Cursor,
    #[default]
    Unknown,
}

impl Harness {
    pub fn as_str(self) -> &'static str {
        self.find_descriptor().map_or("unknown", |descriptor| descriptor.name)
    }

    pub fn from_name(name: &str) -> Self {
        HARNESSES.iter().find(|descriptor| descriptor.name == name).map_or_default(|descriptor| descriptor.harness)
    }

    pub fn find_descriptor(self) -> Option<&'static HarnessDescriptor> {
        HARNESSES.iter().find(|descriptor| descriptor.harness == self)
    }

    pub fn find_integration(self) -> Option<&'static Integration> {
        self.find_descriptor()?.integration.as_ref()
    }
}

/// One row of [`HARNESSES`].
#[derive(Debug)]
pub struct HarnessDescriptor {
    pub harness: Harness,
    /// The name stored in the bus. It is also the prefix of the harness's MCP client name.
    pub name: &'static str,
    /// The file name of the harness's executable.
    pub program: &'static str,
    /// The executables that wrap the commands in its sandbox.
    pub sandbox_programs: &'static [&'static str],
    /// A payload key unique to this harness. `None` unless this harness also runs hooks from another harness's settings.
    pub payload_key: Option<&'static str>,
    /// The environment variables that contain the harness's session id, in order of precedence.
    pub session_variables: &'static [&'static str],
    /// The environment variables that indicate only that a process runs under this harness.
    pub marker_variables: &'static [&'static str],
    /// Whether users also set `marker_variables` in their own shell profile.
    pub has_ambiguous_markers: bool,
    /// The environment variable that contains the harness's process id.
    pub pid_variable: Option<&'static str>,
    /// The environment variable whose value in a subagent differs from the session id.
    pub subagent_variable: Option<&'static str>,
    /// The variables whose value in an MCP server's environment differs from that in the harness's shell commands.
    pub mcp_variables: &'static [(&'static str, McpVariable)],
    /// `None` if `setup` does not support the harness.
    pub integration: Option<Integration>,
}

/// How an MCP server determines the value that a variable has in the harness's shell commands.
#[derive(Clone, Copy, Debug)]
pub enum McpVariable {
    Unset,
    Constant(&'static str),
    /// The value is read from this key of each request's `_meta` object.
    RequestMetadata(&'static str),
}

/// The hook protocol and the settings files of a harness that `setup` supports.
#[derive(Debug)]
pub struct Integration {
    /// The argument of `setup` and `agent-hook`. The default directory of the user-level settings is `~/.NAME`.
    pub name: &'static str,
    pub display_name: &'static str,
    pub hooks: HookProtocol,
    pub files: &'static [SettingsFileSpec],
    pub json_dialect: JsonDialect,
    /// The environment variable that relocates the user-level settings, and their directory relative to its value.
    pub config_dir_variable: Option<(&'static str, &'static str)>,
    /// The steps that the user must take before the harness uses the entries that `setup` installs.
    pub activation_hint: &'static str,
}

impl Integration {
    pub fn iter() -> impl Iterator<Item = &'static Self> + Clone {
        HARNESSES.iter().filter_map(|descriptor| descriptor.integration.as_ref())
    }

    pub fn find_by_name(name: &str) -> Option<&'static Self> {
        Self::iter().find(|integration| integration.name.eq_ignore_ascii_case(name))
    }

    /// Returns the dotted key path of the list of paths that the sandbox lets an agent write.
    pub fn find_grants_keys(&self) -> Option<&'static str> {
        self.files.iter().flat_map(|file| file.contents).find_map(|content| match content {
            SettingsContent::SandboxGrants { keys, .. } => Some(*keys),
            _ => None,
        })
    }

    pub fn get_harness(&self) -> Harness {
        let is_owner = |row: &&HarnessDescriptor| row.integration.as_ref().is_some_and(|other| other.name == self.name);
        HARNESSES.iter().find(is_owner).map_or_default(|descriptor| descriptor.harness)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum HookEvent {
    Start,
    SubagentStart,
    Compact,
    BeforeEdit,
    AfterTool,
    TurnEnd,
    SubagentEnd,
    End,
    WorktreeCreate,
    WorktreeRemove,
}

impl HookEvent {
    /// Returns the event's name as an argument of `agent-hook`.
    pub fn get_name(self) -> String {
        self.to_possible_value().map_or_default(|value| value.get_name().to_owned())
    }

    /// Whether the hook replaces the harness's own creation or removal of a worktree.
    pub fn is_worktree_event(self) -> bool {
        matches!(self, Self::WorktreeCreate | Self::WorktreeRemove)
    }
}

#[derive(Debug)]
pub struct HookProtocol {
    pub events: &'static [EventSpec],
    /// The names of the tools that change a file.
    pub edit_tools: &'static [&'static str],
    /// Converts a regular expression of the form `a|b` to the matcher for exactly those tools.
    pub build_tool_matcher: fn(&str) -> String,
    /// Builds the settings entry from a shell command and a timeout in seconds.
    pub build_definition: fn(&str, u32) -> Value,
    /// Builds the reply that denies an edit.
    pub build_denial: ReplyBuilder,
    /// Builds the reply that extends a turn.
    pub build_continuation: ReplyBuilder,
    /// Builds the reply that adds to the agent's context.
    pub build_context: ReplyBuilder,
    /// The reply that allows an edit. `None` means no output, since an explicit approval would skip the harness's
    /// permission prompt.
    pub edit_approval: Option<&'static str>,
}

impl HookProtocol {
    /// Wraps `text` as a denial before an edit, as a reason to continue at the end of a turn, and otherwise as context.
    pub fn build_reply(&self, event: HookEvent, text: &str) -> Value {
        let build = match event {
            HookEvent::BeforeEdit => self.build_denial,
            HookEvent::TurnEnd => self.build_continuation,
            _ => self.build_context,
        };
        build(self.events.iter().find(|spec| spec.event == event).map_or_default(|spec| spec.name), text)
    }
}

/// Builds a hook's reply from the harness's name for the event and the text for the agent.
pub type ReplyBuilder = fn(&str, &str) -> Value;

#[derive(Debug)]
pub struct EventSpec {
    pub event: HookEvent,
    /// The harness's name for `event`.
    pub name: &'static str,
    pub timeout_seconds: u32,
    /// The pattern that restricts the hook to some occurrences of the event.
    pub matcher: Option<&'static str>,
}

#[derive(Debug)]
pub struct SettingsFileSpec {
    /// The settings file's path, relative to the root of a checkout.
    pub path: &'static str,
    /// The user-level file, which is written with `--user` or if `path` cannot be written.
    pub user_path: UserPath,
    pub contents: &'static [SettingsContent],
}

#[derive(Clone, Copy, Debug)]
pub enum UserPath {
    /// A path relative to the directory of the user-level settings.
    ConfigDir(&'static str),
    /// A path relative to the user's home directory.
    Home(&'static str),
    /// A path relative to the user's home directory, unless [`Integration::config_dir_variable`] is set.
    RelocatableHome(&'static str),
}

/// A part of a settings file. `keys` is a dotted key path.
#[derive(Clone, Copy, Debug)]
pub enum SettingsContent {
    Hooks,
    /// The MCP server's entry. `build_fields` receives the path of the `git-internos` executable.
    McpServer {
        keys: &'static str,
        build_fields: fn(&str) -> Value,
    },
    /// The list of a checkout's MCP servers that need no confirmation.
    McpApproval {
        keys: &'static str,
    },
    /// The list of paths that the sandbox lets an agent write.
    SandboxGrants {
        keys: &'static str,
        precedence: ListPrecedence,
        path_kinds: GrantKinds,
    },
    SchemaVersion(u32),
    Skill,
}

/// How a list in a checkout's settings combines with the same list in the user-level settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListPrecedence {
    Merge,
    Override,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GrantKinds {
    FilesAndDirectories,
    Directories,
}

/// The extensions of JSON that `setup` accepts in a harness's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JsonDialect {
    #[default]
    Comments,
    CommentsAndTrailingCommas,
}
