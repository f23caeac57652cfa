//! The timed scenarios. The steps of a `Scenario` run in order in every round, so each sets up the next.
//!
//! `{n}` expands to the round number, and `{setup_output}` to the output of the last `Setup` step.

use ScenarioStep::{AgentHook, Internos, Labeled, Mcp, Setup};

pub struct Scenario {
    pub name: &'static str,
    pub working_dir: WorkingDir,
    pub round_count: usize,
    pub steps: &'static [ScenarioStep],
}

#[derive(Clone, Copy)]
pub enum WorkingDir {
    Home,
    /// A bound worktree, with a registered agent and a session.
    Worktree,
    /// A workspace of many projects.
    Projects,
}

pub enum ScenarioStep {
    /// An untimed shell script.
    Setup(&'static str),
    Internos(&'static str),
    /// A label and an arbitrary command line.
    Labeled(&'static str, &'static str),
    /// An event name and additional payload fields.
    AgentHook(&'static str, &'static str),
    Mcp(&'static str, &'static str),
}

impl ScenarioStep {
    /// Returns the row label: the command's names and flags, without values.
    pub fn format_label(&self) -> Option<String> {
        match *self {
            Setup(_) => None,
            Internos(command_line) => {
                let is_name = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
                Some(format!("`{}`", command_line.split(' ').take_while(is_name).collect::<Vec<_>>().join(" ")))
            }
            Labeled(label, _) => Some(label.to_owned()),
            AgentHook(event, _) => Some(format!("Agent hook `{event}`")),
            Mcp(tool, arguments) => {
                let action = arguments.strip_prefix(r#"{"action": ""#).and_then(|rest| rest.split('"').next());
                Some(format!("MCP `{tool}` {}", action.unwrap_or_default()).trim_end().to_owned())
            }
        }
    }

    /// Returns the arguments to `git-internos`, with hyphens replaced by spaces and a trailing space, for comparison
    /// with man page names.
    pub fn format_command_name(&self) -> Option<String> {
        let command_line = match *self {
            Setup(_) => return None,
            Internos(command_line) => command_line,
            Labeled(_, command_line) => command_line.strip_prefix("git-internos ")?,
            AgentHook(..) => "agent-hook",
            Mcp(..) => "mcp",
        };
        Some(command_line.replace('-', " ") + " ")
    }

    pub fn reads_stdin(&self) -> bool {
        matches!(self, AgentHook(..))
    }
}

const fn build_fast_scenario(name: &'static str, working_dir: WorkingDir, steps: &'static [ScenarioStep]) -> Scenario {
    Scenario { name, working_dir, round_count: 15, steps }
}

const fn build_slow_scenario(name: &'static str, working_dir: WorkingDir, steps: &'static [ScenarioStep]) -> Scenario {
    Scenario { name, working_dir, round_count: 3, steps }
}

const EDIT_PAYLOAD: &str = r#", "tool_name": "Write", "tool_input": {"file_path": "src/free.rs"}"#;

#[rustfmt::skip]
pub const SCENARIOS: &[Scenario] = &[
    build_fast_scenario("setup", WorkingDir::Home, &[
        Internos("version"),
        Labeled("`version`, typed as `git internos`", "git internos version"),
        Internos("hooks uninstall"),
        Internos("hooks install"),
        Internos("hooks status"),
        Labeled("`init`, run again", "git-internos init"),
        Internos("doctor"),
        Internos("setup man"),
        Internos("setup completions"),
        Internos("setup shell bash"),
        Internos("setup skill"),
        Internos("setup claude"),
        Internos("setup codex"),
        Internos("setup gemini"),
        Internos("setup cursor"),
        Setup("for harness in claude codex gemini cursor; do g setup $harness --remove; done"),
        Internos("completion bash"),
        Labeled("Completing a worktree's name", "git-internos complete-words -- worktree path w"),
    ]),
    build_fast_scenario("context", WorkingDir::Worktree, &[
        Internos("recall"),
        Mcp("recall", "{}"),
        Labeled("`recall --tier 3`", "git-internos recall --tier 3"),
        Internos("resolve"),
        Internos("status"),
        Internos("status --phase P{n}"),
        Mcp("status", r#"{"phase": "Q{n}"}"#),
        Internos("decide 'Decision {n}' --why Because"),
        Internos("checkpoint '-mStep {n}'"),
        Mcp("checkpoint", r#"{"message": "Another step {n}"}"#),
        Internos("checkpoint --commit '--message=Last step {n}'"),
        Setup("seq -f 'note %g' 12 >>$(g resolve)/STATUS.md"),
        Internos("tidy"),
        Internos("handoff create '--id=h{n}' --objective Review --success Reviewed"),
        Setup("d=$(g resolve)/handoffs; echo 'status: aborted-binding-mismatch' >$d/h{n}.md; echo $d"),
        Internos("handoff verify {setup_output}/h{n}.yml"),
        Internos("handoff accept h{n}"),
        Internos("handoff list"),
    ]),
    build_fast_scenario("git hooks", WorkingDir::Worktree, &[
        Setup("echo {n} >changed; git add changed; git rev-parse --git-path hooks"),
        Labeled("Git hook `pre-commit`", "{setup_output}/pre-commit"),
        Labeled("Git hook `pre-merge-commit`", "{setup_output}/pre-merge-commit"),
        Labeled("Git hook `post-checkout`", "{setup_output}/post-checkout 0 0 1"),
        Labeled("`hooks run pre-commit`", "git-internos hooks run pre-commit"),
        Internos("check --staged"),
        Labeled("`git commit` with our hook", "git commit -qm Hooked"),
        Setup("echo again {n} >changed; git add changed"),
        Labeled("`git commit --no-verify`, for comparison", "git commit -qm Unhooked --no-verify"),
    ]),
    build_fast_scenario("agent hooks", WorkingDir::Worktree, &[
        AgentHook("start", ""),
        AgentHook("subagent-start", r#", "agent_id": "helper""#),
        AgentHook("before-edit", EDIT_PAYLOAD),
        // Untimed, since only the first call in a session looks up the focus.
        Setup("g agent-hook claude after-tool <~/payload.json"),
        AgentHook("after-tool", EDIT_PAYLOAD),
        AgentHook("compact", ""),
        AgentHook("subagent-end", r#", "agent_id": "helper""#),
        AgentHook("turn-end", ""),
        AgentHook("end", ""),
    ]),
    build_fast_scenario("bus", WorkingDir::Worktree, &[
        Labeled("`register`", "git-internos register bench"),
        Labeled("`send`", "git-internos send bench Hello"),
        Labeled("`wait`, with a pending message", "git-internos wait"),
        Internos("inbox"),
        Mcp("mail", r#"{"action": "send", "to": "bench", "body": "Hello"}"#),
        Mcp("mail", r#"{"action": "inbox"}"#),
        Labeled("`send all`", "git-internos send all Hello"),
        Internos("ls"),
        Mcp("mail", r#"{"action": "agents"}"#),
        Internos("claim src/{n}.rs"),
        Internos("claims"),
        Internos("release src/{n}.rs"),
        Mcp("claim", r#"{"action": "claim", "keys": ["src/{n}.rs"]}"#),
        Mcp("claim", r#"{"action": "list"}"#),
        Mcp("claim", r#"{"action": "release", "keys": ["src/{n}.rs"]}"#),
    ]),
    build_fast_scenario("tasks", WorkingDir::Worktree, &[
        Internos("task add 'Task {n}'"),
        Internos("task list"),
        Internos("task show TASK-007"),
        Internos("task claim TASK-007"),
        Internos("task comment TASK-007 -n Note"),
        Internos("task edit TASK-007 --title 'Title {n}'"),
        Internos("task release TASK-007"),
        Internos("task done TASK-007"),
        Internos("task reopen TASK-007"),
        Internos("task agent register @bot{n}"),
        Internos("task agent list"),
        Mcp("task", r#"{"action": "add", "title": "Called {n}"}"#),
        Mcp("task", r#"{"action": "list"}"#),
        Mcp("task", r#"{"action": "claim", "id": "TASK-008"}"#),
        Mcp("task", r#"{"action": "release", "id": "TASK-008"}"#),
    ]),
    build_fast_scenario("threads", WorkingDir::Worktree, &[
        Internos("thread new 'New {n}'"),
        Internos("thread append new-{n} --role dev --title Found --body Text --next 'on -> @dev'"),
        Internos("thread next new-{n}"),
        Internos("thread show new-{n}"),
        Internos("thread list"),
        Setup("echo Notes >$(g thread new new-{n})/notes.md"),
        Internos("thread consolidate new-{n} notes.md --to docs/notes{n}.md --role scribe"),
        Internos("thread run new-{n} --agent 'git-internos thread append new-{n} --role dev --title T --body B --next \"end -> @done\"'"),
        Mcp("thread", r#"{"action": "new", "slug": "called-{n}"}"#),
        Mcp("thread", r#"{"action": "append", "slug": "called-{n}", "role": "dev", "title": "T", "body": "B", "next": ["on -> @dev"]}"#),
        Mcp("thread", r#"{"action": "next", "slug": "called-{n}"}"#),
    ]),
    build_fast_scenario("cards", WorkingDir::Worktree, &[
        Internos("card create 'Card {n}'"),
        Internos("card list"),
        Internos("card show 003"),
        Internos("card set 001 --task 'Task {n}'"),
        Setup("g card create Spare --task One --task Two | sed -n 's/.*\"id\": *\"\\([0-9]*\\)\".*/\\1/p'"),
        Internos("card archive {setup_output} --force"),
        Internos("session list"),
        Internos("session handoff 'Stopped at {n}'"),
        Internos("knowledge add 'Fact number {n}'"),
        Internos("knowledge query 'thing 7 is slow'"),
        Internos("knowledge list"),
        Internos("knowledge show FACT-007"),
        Internos("knowledge invalidate FACT-01{n} --reason Outdated"),
    ]),
    build_slow_scenario("sessions", WorkingDir::Worktree, &[
        Internos("session advance"),
        Setup("mkdir -p ~/session{n}; echo ~/session{n}"),
        Internos("session create 2{n} --worktree {setup_output} --repo other"),
        Setup("ls ~/.work/sessions | sed -n '1s/.md$//p'"),
        Internos("session restore {setup_output}"),
        Setup("tmux kill-server"),
    ]),
    build_fast_scenario("workstreams", WorkingDir::Home, &[
        Internos("workstream create new{n}"),
        Internos("workstream bind new{n} --thread-id slack:C1/{n}.1"),
        Internos("workstream list"),
        Internos("workstream archive new{n}"),
        Labeled("`check`", "git-internos check --stale-days 100000"),
    ]),
    build_slow_scenario("projects", WorkingDir::Projects, &[
        Internos("project create new{n} --owner Ana"),
        Internos("project list"),
        Internos("project archive new{n}"),
        Labeled("`resolve --thread-id`, among projects", "git-internos resolve --thread-id discord:7000007"),
        Labeled("`check`, among projects", "git-internos check"),
        Internos("registry"),
    ]),
    build_slow_scenario("worktrees", WorkingDir::Home, &[
        Internos("worktree path w1"),
        Internos("worktree list"),
        Mcp("worktree", r#"{"action": "list"}"#),
        Internos("worktree prune"),
        Internos("worktree ledger"),
        Internos("worktree overlap"),
        Mcp("worktree", r#"{"action": "overlap"}"#),
        Internos("board"),
    ]),
    build_slow_scenario("checkouts", WorkingDir::Home, &[
        Setup("git add -A; git commit -qm State --allow-empty --no-verify; git push -q; sync"),
        Internos("worktree create new{n}"),
        Setup("cd code/.worktrees/new{n}; echo {n} >new{n}; git add .; git commit -qm New; sync"),
        Internos("worktree remove new{n}"),
        Internos("worktree trash"),
        Setup("sync"),
        Internos("worktree restore new{n}"),
        Setup("sync"),
        Internos("worktree land new{n} --push"),
        Internos("worktree trash --empty"),
        Setup("sync"),
        Internos("start started{n}"),
        Labeled("`start`, resuming", "git-internos start started{n}"),
        Setup("sync"),
        AgentHook("worktree-create", r#", "name": "hooked{n}""#),
        Setup("sync; g worktree path hooked{n}"),
        AgentHook("worktree-remove", r#", "worktree_path": "{setup_output}""#),
        Setup("sync"),
        Mcp("worktree", r#"{"action": "create", "name": "called{n}"}"#),
    ]),
];
