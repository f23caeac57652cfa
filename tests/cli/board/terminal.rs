//! The board in a private tmux server.

use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthStr;

use super::{create_fixture_repo, create_worktree};
use crate::sandbox::TestEnvironment;

struct TmuxTerminal(TestEnvironment);

impl TmuxTerminal {
    fn open(test_env: &TestEnvironment, command: &str) -> Self {
        let terminal = Self(test_env.clone());
        terminal.run_tmux(&[
            "-f",
            "/dev/null",
            "set",
            "-g",
            "status",
            "off",
            ";",
            "new",
            "-d",
            "-x80",
            "-y24",
            command,
        ]);
        terminal
    }

    fn try_tmux(&self, arguments: &[&str]) -> crate::sandbox::CommandOutput {
        let socket = self.0.with_root_dir().join("tmux");
        self.0.run("tmux", ["-u", "-S", socket.to_str().unwrap()].iter().chain(arguments))
    }

    fn run_tmux(&self, arguments: &[&str]) -> String {
        self.try_tmux(arguments).assert_success().stdout.clone()
    }

    /// Polls until `is_ready` accepts the screen content, and returns it with wrapped lines joined.
    fn wait_for_screen(&self, is_ready: impl Fn(&str) -> bool) -> String {
        let start_time = Instant::now();
        loop {
            let screen = self.run_tmux(&["capture-pane", "-pJ"]);
            if is_ready(&screen) {
                return screen;
            }
            assert!(start_time.elapsed() < Duration::from_secs(120), "timed out after 120 s with the screen\n{screen}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for TmuxTerminal {
    fn drop(&mut self) {
        let _ = self.try_tmux(&["kill-server"]);
    }
}

#[test]
fn board_fits_terminal_with_many_worktrees_and_wide_text() {
    let repo = create_fixture_repo();
    for index in 0..30 {
        create_worktree(&repo, &format!("worktree-{index}")).write("a", format!("{index}\n"));
    }
    for index in 0..8 {
        repo.run_internos(&format!("workstream create stream-{index}")).assert_success();
        repo.run_internos(&format!("status --workstream stream-{index} --phase 設計中 --next {}", "認証👩‍💻".repeat(30)))
            .assert_success();
        repo.run_internos(&format!("register 担当{index}")).assert_success();
        repo.run_internos(&format!("claim --as 担当{index} 資料/{index}")).assert_success();
    }
    let terminal = TmuxTerminal::open(&repo, "git internos; printf ended; sleep 600");
    let screen = terminal.wait_for_screen(|screen| screen.contains("ended"));
    assert!(screen.starts_with("repo  8 workstreams, 30 worktrees, 8 agents, 8 claims"), "{screen}");
    assert!(screen.lines().all(|line| line.width() <= 80), "{screen}");
    for part in ["435 conflicts", "設計中", "dirty      30  worktree-0*, ", "担当0", "資料/0", "stream-7", "OVERLAP"]
    {
        assert!(screen.contains(part), "expected {part} in\n{screen}");
    }
    terminal.run_tmux(&["respawn-pane", "-k", "git internos --watch", ";", "resize-window", "-x", "60", "-y", "12"]);
    terminal.wait_for_screen(|screen| {
        screen.starts_with("repo") && screen.contains("… 6 more") && screen.contains("30 dirty")
    });
    repo.run_internos("--format text")
        .assert_success()
        .assert_contains("worktree-29")
        .assert_contains("stream-7")
        .assert_not_contains("more:");
}

#[test]
fn watch_redraws_on_state_change_and_resize() {
    let repo = create_fixture_repo();
    repo.run_internos("start auth").assert_success();
    let terminal = TmuxTerminal::open(&repo, "git internos --watch");
    terminal.wait_for_screen(|screen| screen.contains("feat/auth"));
    repo.run_internos("status --workstream auth --next 'write the tests for the login form'").assert_success();
    let screen = terminal.wait_for_screen(|screen| screen.contains("the login form") && screen.contains("feat/auth"));
    assert_eq!(screen.matches("1 workstream").count(), 1, "{screen}");
    terminal.run_tmux(&["resize-window", "-x", "50", "-y", "12"]);
    terminal.wait_for_screen(|screen| screen.contains('…') && screen.lines().all(|line| line.trim_end().width() <= 50));
}
