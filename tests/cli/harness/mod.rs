//! Agent hooks, their installers, the skill file and the shell function.

mod after_tool;
mod before_edit;
mod end;
mod failures;
mod sandbox_grants;
mod settings_editor;
mod settings_files;
mod setup;
mod shell;
mod skill;
mod start;
mod worktrees;

use serde_json::{Value, json};

use crate::sandbox::{CheckedOutput, CommandOutput, TestEnvironment, create_default_repo};

const HARNESSES: [&str; 4] = ["claude", "codex", "gemini", "cursor"];

/// One session of a harness, which sends the payloads that the harness documents.
#[derive(Clone)]
struct HarnessSession {
    environment: TestEnvironment,
    harness: &'static str,
    id: &'static str,
    subagent_id: Option<&'static str>,
}

impl HarnessSession {
    fn new(environment: &TestEnvironment, harness: &'static str, id: &'static str) -> Self {
        Self { environment: environment.clone(), harness, id, subagent_id: None }
    }

    fn with_subagent(&self, id: &'static str) -> Self {
        Self { subagent_id: Some(id), ..self.clone() }
    }

    /// Runs the hook in the sandbox root, so that only `payload` provides the agent's working directory.
    fn run_hook(&self, event: &str, mut payload: Value) -> CommandOutput {
        if self.harness == "cursor" {
            payload["conversation_id"] = self.id.into();
            payload["workspace_roots"] = json!([self.environment.as_str()]);
            payload["cursor_version"] = "3.7.21".into();
        } else {
            payload["session_id"] = self.id.into();
            payload["cwd"] = self.environment.as_str().into();
        }
        if let Some(id) = self.subagent_id {
            payload["agent_id"] = id.into();
        }
        self.environment.with_root_dir().run_with_input(
            "git-internos",
            ["agent-hook", self.harness, event],
            payload.to_string(),
        )
    }

    /// Returns the hook's message to the agent, from the field that the harness reads. The hook must succeed.
    #[track_caller]
    fn get_hook_message(&self, event: &str, payload: Value) -> String {
        let reply = self.run_hook(event, payload).assert_success();
        assert_eq!(reply.stderr, "");
        let empty_reply =
            if (self.harness, event) == ("cursor", "before-edit") { r#"{"permission":"allow"}"# } else { "" };
        if reply.trim_stdout() == empty_reply {
            return String::new();
        }
        let build_discriminator = |name| ("/hookSpecificOutput/hookEventName", name);
        let context = "/hookSpecificOutput/additionalContext";
        let (field, discriminator) = match (self.harness, event) {
            ("cursor", "before-edit") => ("/agent_message", Some(("/permission", "deny"))),
            ("cursor", "turn-end") => ("/followup_message", None),
            ("cursor", _) => ("/additional_context", None),
            ("gemini", "before-edit" | "turn-end") => ("/reason", Some(("/decision", "deny"))),
            (_, "before-edit") => (
                "/hookSpecificOutput/permissionDecisionReason",
                Some(("/hookSpecificOutput/permissionDecision", "deny")),
            ),
            (_, "turn-end") => ("/reason", Some(("/decision", "block"))),
            ("gemini", "after-tool") => (context, Some(build_discriminator("AfterTool"))),
            (_, "after-tool") => (context, Some(build_discriminator("PostToolUse"))),
            (_, "subagent-start") => (context, Some(build_discriminator("SubagentStart"))),
            _ => (context, Some(build_discriminator("SessionStart"))),
        };
        let reply = reply.parse_json();
        assert!(discriminator.is_none_or(|(pointer, value)| reply.pointer(pointer) == Some(&json!(value))), "{reply}");
        reply.pointer(field).and_then(Value::as_str).unwrap_or_else(|| panic!("no {field} in {reply}")).to_owned()
    }

    /// Starts the session and returns its agent name.
    #[track_caller]
    fn start(&self) -> String {
        let text =
            self.get_hook_message(if self.subagent_id.is_some() { "subagent-start" } else { "start" }, json!({}));
        text.split_once("you are the agent ").unwrap().1.split([',', '.']).next().unwrap().to_owned()
    }

    fn build_edit_payload(&self, path: &str) -> Value {
        let absolute_path = self.environment.join(path);
        match self.harness {
            "codex" => {
                let patch = format!("*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch\n");
                json!({ "tool_name": "apply_patch", "tool_input": { "command": patch } })
            }
            "gemini" => json!({ "tool_name": "replace", "tool_input": { "file_path": path } }),
            _ => json!({ "tool_name": "Write", "tool_input": { "file_path": absolute_path, "content": "b" } }),
        }
    }

    #[track_caller]
    fn get_edit_denial(&self, path: &str) -> String {
        self.get_hook_message("before-edit", self.build_edit_payload(path))
    }

    #[track_caller]
    fn get_after_tool_message(&self) -> String {
        self.get_hook_message("after-tool", json!({ "tool_name": "Bash", "tool_input": { "command": "ls" } }))
    }

    /// Runs a command as the agent's shell tool would.
    #[track_caller]
    fn run_command(&self, args: &str) -> CheckedOutput {
        let variable = match self.harness {
            "claude" => "CLAUDE_CODE_SESSION_ID",
            "codex" => "CODEX_THREAD_ID",
            "gemini" => "GEMINI_SESSION_ID",
            _ => "CURSOR_CONVERSATION_ID",
        };
        self.environment.with_env(variable, self.id).run_internos(args).assert_success()
    }
}

/// Returns the environment of another live agent, named `other`.
fn as_other_agent(environment: &TestEnvironment) -> TestEnvironment {
    environment.with_env("INTERN_SESSION_ID", "other-session").with_env("INTERNOS_AGENT", "other")
}

/// Returns a repository with the workstream `login`, and the worktree that is bound to it.
fn create_bound_worktree() -> (TestEnvironment, TestEnvironment) {
    let home = create_default_repo();
    let worktree =
        home.with_dir(home.run_internos("start login --goal 'Let users sign in'").assert_success().trim_stdout());
    (home, worktree)
}

#[track_caller]
fn assert_contains_all(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in\n{text}");
}
