//! One row per harness.

use serde_json::json;

use super::HookEvent::{
    AfterTool, BeforeEdit, Compact, End, Start, SubagentEnd, SubagentStart, TurnEnd, WorktreeCreate, WorktreeRemove,
};
use super::SettingsContent::{Hooks, McpApproval, McpServer, SandboxGrants, SchemaVersion, Skill};
use super::UserPath::{ConfigDir, Home, RelocatableHome};
use super::{
    EventSpec, GrantKinds, Harness, HarnessDescriptor, HookEvent, HookProtocol, Integration, JsonDialect,
    ListPrecedence, McpVariable, SettingsContent, SettingsFileSpec, UserPath,
};

/// If the environment contains the variables of several harnesses, the first matching row takes precedence.
pub static HARNESSES: &[HarnessDescriptor] = &[
    HarnessDescriptor {
        session_variables: &["CLAUDE_CODE_SESSION_ID"],
        marker_variables: &["CLAUDECODE", "CLAUDE_PID"],
        pid_variable: Some("CLAUDE_PID"),
        // The MCP server outlives `/clear`, which changes the session id, so the harness process identifies the
        // session.
        mcp_variables: &[("CLAUDE_CODE_SESSION_ID", McpVariable::Unset), ("CLAUDECODE", McpVariable::Constant("1"))],
        integration: Some(CLAUDE_CODE),
        ..define_harness(Harness::ClaudeCode, "claude-code", "claude")
    },
    HarnessDescriptor {
        session_variables: &["GEMINI_SESSION_ID"],
        marker_variables: &["GEMINI_CLI"],
        mcp_variables: &[("GEMINI_CLI", McpVariable::Constant("1"))],
        integration: Some(GEMINI),
        ..define_harness(Harness::Gemini, "gemini-cli", "gemini")
    },
    HarnessDescriptor {
        session_variables: &["COPILOT_SESSION_ID"],
        marker_variables: &["COPILOT_HOME"],
        has_ambiguous_markers: true,
        ..define_harness(Harness::Copilot, "copilot-cli", "copilot")
    },
    HarnessDescriptor {
        session_variables: &["OPENCODE_SESSION_ID"],
        marker_variables: &["OPENCODE", "OPENCODE_CLIENT"],
        ..define_harness(Harness::OpenCode, "opencode", "opencode")
    },
    HarnessDescriptor { session_variables: &["AMP_THREAD_ID"], ..define_harness(Harness::Amp, "amp", "amp") },
    HarnessDescriptor {
        sandbox_programs: &["codex-linux-sandbox"],
        session_variables: &["CODEX_SESSION_ID", "CODEX_THREAD_ID"],
        subagent_variable: Some("CODEX_THREAD_ID"),
        mcp_variables: &[
            ("CODEX_SESSION_ID", McpVariable::RequestMetadata("sessionId")),
            ("CODEX_THREAD_ID", McpVariable::RequestMetadata("threadId")),
        ],
        integration: Some(CODEX),
        ..define_harness(Harness::Codex, "codex", "codex")
    },
    HarnessDescriptor {
        // Cursor also runs the hooks in Claude Code's settings.
        payload_key: Some("cursor_version"),
        session_variables: &["CURSOR_CONVERSATION_ID"],
        marker_variables: &["CURSOR_AGENT"],
        mcp_variables: &[("CURSOR_AGENT", McpVariable::Constant("1"))],
        integration: Some(CURSOR),
        ..define_harness(Harness::Cursor, "cursor", "cursor-agent")
    },
];

const CLAUDE_CODE: Integration = Integration {
    name: "claude",
    display_name: "Claude Code",
    hooks: CLAUDE_CODE_HOOKS,
    files: &[
        define_file(
            ".claude/settings.local.json",
            ConfigDir("settings.json"),
            &[
                Hooks,
                define_grants("sandbox.filesystem.allowWrite", ListPrecedence::Merge),
                McpApproval { keys: "enabledMcpjsonServers" },
            ],
        ),
        define_file(".mcp.json", RelocatableHome(".claude.json"), &[STANDARD_MCP_SERVER]),
        define_file(".claude/skills/git-internos/SKILL.md", ConfigDir("skills/git-internos/SKILL.md"), &[Skill]),
    ],
    json_dialect: JsonDialect::Comments,
    config_dir_variable: Some(("CLAUDE_CONFIG_DIR", "")),
    activation_hint: "restart Claude Code, and trust the directory if it asks",
};

/// Claude Code's hook protocol. Codex and Gemini CLI use variants of it.
const CLAUDE_CODE_HOOKS: HookProtocol = HookProtocol {
    // `SessionStart` is sent again after compaction, so `Compact` needs no hook.
    events: &[
        define_event(Start, "SessionStart"),
        define_event(SubagentStart, "SubagentStart"),
        define_event(BeforeEdit, "PreToolUse"),
        define_event(AfterTool, "PostToolUse"),
        define_event(TurnEnd, "Stop"),
        define_event(SubagentEnd, "SubagentStop"),
        define_event(End, "SessionEnd"),
        EventSpec { timeout_seconds: 1800, ..define_event(WorktreeCreate, "WorktreeCreate") },
        EventSpec { timeout_seconds: 1800, ..define_event(WorktreeRemove, "WorktreeRemove") },
    ],
    edit_tools: &["Edit", "Write", "MultiEdit", "NotebookEdit"],
    build_tool_matcher: str::to_owned,
    build_definition: |command, seconds| json!({ "hooks": [{ "type": "command", "command": command, "timeout": seconds }] }),
    build_denial: |event, text| {
        json!({ "hookSpecificOutput": {
            "hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": text,
        } })
    },
    build_continuation: |_, text| json!({ "decision": "block", "reason": text }),
    build_context: |event, text| json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } }),
    edit_approval: None,
};

const CODEX: Integration = Integration {
    name: "codex",
    display_name: "Codex",
    hooks: HookProtocol {
        events: &[
            define_event(Start, "SessionStart"),
            define_event(SubagentStart, "SubagentStart"),
            define_event(BeforeEdit, "PreToolUse"),
            define_event(AfterTool, "PostToolUse"),
            define_event(TurnEnd, "Stop"),
            define_event(SubagentEnd, "SubagentStop"),
            EventSpec { timeout_seconds: 3, ..define_event(End, "SessionEnd") },
        ],
        edit_tools: &["apply_patch"],
        ..CLAUDE_CODE_HOOKS
    },
    files: &[
        define_file(".codex/hooks.json", ConfigDir("hooks.json"), &[Hooks]),
        define_file(
            ".codex/config.toml",
            ConfigDir("config.toml"),
            &[
                McpServer {
                    keys: "mcp_servers",
                    build_fields: |binary| json!({ "command": binary, "args": ["mcp"], "env_vars": CODEX_VARIABLES }),
                },
                SandboxGrants {
                    keys: "sandbox_workspace_write.writable_roots",
                    precedence: ListPrecedence::Override,
                    // On Linux, the sandbox fails to start if one of its writable roots is a file.
                    path_kinds: GrantKinds::Directories,
                },
            ],
        ),
        SHARED_SKILL_FILE,
    ],
    json_dialect: JsonDialect::Comments,
    config_dir_variable: Some(("CODEX_HOME", "")),
    activation_hint: "restart Codex, trust the project, and approve the hooks once with /hooks",
};

/// The environment variables to forward to the MCP server, which Codex starts with a minimal environment.
const CODEX_VARIABLES: [&str; 6] =
    ["INTERNOS_AGENT", "INTERNOS_WORKSPACE", "INTERN_DB", "INTERN_WORKSPACE", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];

const GEMINI: Integration = Integration {
    name: "gemini",
    display_name: "Gemini CLI",
    hooks: HookProtocol {
        events: &[
            define_event(Start, "SessionStart"),
            // Match only manual compression: the automatic event is sent before every request, even if no compression
            // follows.
            EventSpec { matcher: Some("manual"), ..define_event(Compact, "PreCompress") },
            define_event(BeforeEdit, "BeforeTool"),
            define_event(AfterTool, "AfterTool"),
            define_event(TurnEnd, "AfterAgent"),
            define_event(End, "SessionEnd"),
        ],
        edit_tools: &["write_file", "replace"],
        build_tool_matcher: |tools| format!("^({tools})$"),
        build_definition: |command, seconds| (CLAUDE_CODE_HOOKS.build_definition)(command, seconds * 1000),
        build_denial: |_, text| json!({ "decision": "deny", "reason": text }),
        build_continuation: |_, text| json!({ "decision": "deny", "reason": text }),
        ..CLAUDE_CODE_HOOKS
    },
    files: &[
        define_file(
            ".gemini/settings.json",
            ConfigDir("settings.json"),
            &[Hooks, STANDARD_MCP_SERVER, define_grants("tools.sandboxAllowedPaths", ListPrecedence::Override)],
        ),
        SHARED_SKILL_FILE,
    ],
    json_dialect: JsonDialect::Comments,
    config_dir_variable: Some(("GEMINI_CLI_HOME", ".gemini")),
    activation_hint: "restart Gemini CLI, and trust the directory if it asks",
};

const CURSOR: Integration = Integration {
    name: "cursor",
    display_name: "Cursor",
    hooks: HookProtocol {
        events: &[
            define_event(Start, "sessionStart"),
            define_event(Compact, "preCompact"),
            define_event(BeforeEdit, "preToolUse"),
            define_event(AfterTool, "postToolUse"),
            define_event(TurnEnd, "stop"),
            define_event(End, "sessionEnd"),
        ],
        edit_tools: &["Write", "Edit", "StrReplace", "Delete"],
        build_tool_matcher: str::to_owned,
        build_definition: |command, seconds| json!({ "command": command, "timeout": seconds }),
        build_denial: |_, text| json!({ "permission": "deny", "agent_message": text, "user_message": text }),
        build_continuation: |_, text| json!({ "followup_message": text }),
        build_context: |_, text| json!({ "additional_context": text }),
        // Cursor may treat empty output as a denial.
        edit_approval: Some(r#"{"permission":"allow"}"#),
    },
    files: &[
        define_file(".cursor/hooks.json", ConfigDir("hooks.json"), &[SchemaVersion(1), Hooks]),
        define_file(
            ".cursor/mcp.json",
            ConfigDir("mcp.json"),
            &[McpServer {
                keys: "mcpServers",
                // Cursor does not guarantee that a server's working directory is the project.
                build_fields: |binary| {
                    let args = ["-c", r#"cd "$1" && exec "$0" mcp"#, binary, "${workspaceFolder}"];
                    json!({ "type": "stdio", "command": "sh", "args": args })
                },
            }],
        ),
        define_file(
            ".cursor/sandbox.json",
            ConfigDir("sandbox.json"),
            &[define_grants("additionalReadwritePaths", ListPrecedence::Merge)],
        ),
        SHARED_SKILL_FILE,
    ],
    json_dialect: JsonDialect::CommentsAndTrailingCommas,
    config_dir_variable: None,
    activation_hint: "reopen the project, and enable the `internos` server in Cursor's MCP settings",
};

const STANDARD_MCP_SERVER: SettingsContent =
    McpServer { keys: "mcpServers", build_fields: |binary| json!({ "command": binary, "args": ["mcp"] }) };

const SHARED_SKILL_PATH: &str = ".agents/skills/git-internos/SKILL.md";
const SHARED_SKILL_FILE: SettingsFileSpec = define_file(SHARED_SKILL_PATH, Home(SHARED_SKILL_PATH), &[Skill]);

const fn define_harness(harness: Harness, name: &'static str, program: &'static str) -> HarnessDescriptor {
    HarnessDescriptor {
        harness,
        name,
        program,
        sandbox_programs: &[],
        payload_key: None,
        session_variables: &[],
        marker_variables: &[],
        has_ambiguous_markers: false,
        pid_variable: None,
        subagent_variable: None,
        mcp_variables: &[],
        integration: None,
    }
}

const fn define_event(event: HookEvent, name: &'static str) -> EventSpec {
    EventSpec { event, name, timeout_seconds: 10, matcher: None }
}

const fn define_file(
    path: &'static str,
    user_path: UserPath,
    contents: &'static [SettingsContent],
) -> SettingsFileSpec {
    SettingsFileSpec { path, user_path, contents }
}

const fn define_grants(keys: &'static str, precedence: ListPrecedence) -> SettingsContent {
    SandboxGrants { keys, precedence, path_kinds: GrantKinds::FilesAndDirectories }
}
