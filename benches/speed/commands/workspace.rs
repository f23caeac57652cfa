//! A benchmark workspace with every kind of data that a command reads, in amounts proportional to a scale factor.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use super::scenarios::WorkingDir;
use crate::client::Client;
use crate::measure::{Bench, write_file};
use crate::synthetic_repo::{create_source_repo, refresh_indexes};
use crate::{cards, checks, tasks};

pub struct Workspace<'a> {
    bench: &'a Bench,
    /// The user's HOME.
    user_home: PathBuf,
    pub home: PathBuf,
    worktree: PathBuf,
    projects_dir: PathBuf,
    mcp_client: Option<Client>,
}

impl<'a> Workspace<'a> {
    /// At `scale` 1: 5,000 files, 20 workstreams, worktrees, agents and threads, and 100 tasks, claims, messages, cards
    /// and facts. Also creates a separate workspace of 10 projects with 20 workstreams each.
    pub fn build(bench: &'a Bench, scale: usize) -> Self {
        let (small_count, large_count) = (20 * scale, 100 * scale);
        let home = create_source_repo(bench, &format!("shop{scale}"), 5_000 * scale);
        let user_home = bench.root.join(format!("user{scale}"));
        write_file(&user_home.join(".gitconfig"), std::fs::read(bench.root.join("home/.gitconfig")).unwrap());
        for number in 1..=small_count {
            checks::write_workstream(&home.join(format!("workstreams/w{number}")), 1, number);
        }
        write_file(&home.join("TICK.md"), tasks::render_task_file(large_count, small_count));
        for number in 1..=large_count {
            write_file(&user_home.join(".work").join(cards::format_card_path(number)), cards::render_card(number));
            let fact = format!(
                "---\nid: FACT-{number:03}\ntitle: Fact {number}\n---\n\n## Statement\n\nThing {number} is slow.\n"
            );
            write_file(&user_home.join(format!(".knowledge/facts/FACT-{number:03}-slow.md")), fact);
        }
        let projects_dir = checks::create_workspace(bench, 10 * scale, 20);
        let mut workspace = Self { bench, user_home, worktree: home.clone(), home, projects_dir, mcp_client: None };
        // All worktrees but one start from the root commit, which lacks the source files, to save disk space.
        let script = format!(
            "first=$(git rev-list --max-parents=0 HEAD); g init; git add -A; git commit -qm project; git push -q
             for n in $(seq 2 {small_count}); do
               w=$(g worktree create w$n --workstream w$n --base $first); echo $n >$w/work$n; git -C $w add .
               git -C $w commit -qm work; (cd $w; export CLAUDE_CODE_SESSION_ID=s$n; g register a$n
               g claim $(seq -f src/$n/%g.rs 5); for m in 1 2 3 4 5; do g send a$n hello; done)
               g thread new t$n; g thread append t$n --role dev --title Found --body Text --next 'on -> @dev'
               [ $((n % 2)) = 1 ] || g session create $n --worktree $w
             done >/dev/null
             git commit -qam declared; git push -q; g worktree create w1 --workstream w1"
        );
        workspace.worktree = workspace.run_shell(&workspace.home, &script).lines().last().unwrap().into();
        workspace.run_shell(&workspace.worktree, "g register bench; g session create 1 --worktree .");
        refresh_indexes(bench, &[workspace.home.clone(), workspace.worktree.clone()]);
        workspace
    }

    pub fn get_dir(&self, working_dir: WorkingDir) -> &Path {
        match working_dir {
            WorkingDir::Home => &self.home,
            WorkingDir::Worktree => &self.worktree,
            WorkingDir::Projects => &self.projects_dir,
        }
    }

    pub fn get_payload_path(&self) -> PathBuf {
        self.user_home.join("payload.json")
    }

    /// Builds the command `command_line` with the environment of a Claude Code agent.
    pub fn build_command(&self, dir: &Path, command_line: &str) -> Command {
        let mut command = self.bench.build_agent_command(dir, command_line);
        command.env("HOME", &self.user_home).env("TMUX_TMPDIR", &self.user_home);
        command
    }

    /// Runs `script`, in which `g` is the `git-internos` binary, and returns the script's output.
    pub fn run_shell(&self, dir: &Path, script: &str) -> String {
        let output = self
            .build_command(dir, "sh -ec")
            .arg(format!("g() {{ git-internos \"$@\"; }}; {script}"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// Times a call to the MCP server, which runs in the worktree.
    pub fn measure_tool_call(&mut self, tool: &str, arguments: &str) -> Duration {
        let command = self.build_command(&self.worktree, "git-internos mcp");
        let client = self.mcp_client.get_or_insert_with(|| Client::start(command, "bench"));
        let arguments = serde_json::from_str(arguments).unwrap();
        let start = Instant::now();
        client.call_tool(tool, arguments).unwrap();
        start.elapsed()
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        if let Some(client) = self.mcp_client.take() {
            client.disconnect();
        }
    }
}
