//! Man pages and completions, tested with the real `man` and real shells.

use std::time::Duration;

use crate::sandbox::{TestEnvironment, create_in_tree_repo};

#[test]
fn help_opens_installed_man_page() {
    let repo = create_in_tree_repo().with_env("MANPAGER", "cat");
    repo.run_internos("setup man").assert_success().assert_contains("share/man").assert_not_contains("hint");
    repo.run_internos("setup man").assert_success().assert_contains("up to date");
    repo.run_internos("--help").assert_success().assert_contains("GIT-INTERNOS(1)");
    repo.run("man", ["git-internos-worktree-prune"]).assert_success().assert_contains("internos.target");
    repo.run("man", ["5", "git-internos-worktrees"]).assert_success().assert_contains("unpushed");
}

#[test]
fn setup_man_prints_manpath_hint_when_directory_is_not_searched() {
    let repo = create_in_tree_repo().with_env("MANPATH", "/nonexistent");
    repo.with_root_dir().write("share", "in the way");
    let output = repo.run_internos("setup man").assert_success().assert_contains("home/.local/share/man");
    let export = output.stderr.split_once("profile: ").unwrap().1;
    repo.run_shell(&format!("{export}man -w git-internos")).assert_success();
}

#[test]
fn init_prints_zsh_hint_once_when_shell_is_zsh() {
    create_in_tree_repo()
        .with_env("SHELL", "/bin/bash")
        .run_internos("init")
        .assert_success()
        .assert_not_contains("for zsh");
    let repo = create_in_tree_repo().with_env("SHELL", "/bin/zsh");
    repo.run_internos("init").assert_success().assert_contains("for zsh");
    repo.run_internos("init").assert_success().assert_not_contains("for zsh");
    repo.run_internos("setup completions").assert_success().assert_contains("for zsh");
}

/// An interactive shell in a private tmux server.
struct Terminal(TestEnvironment);

impl Terminal {
    fn open(environment: &TestEnvironment, shell: &str) -> Self {
        let terminal = Self(environment.clone());
        terminal.run_tmux(&["-f", "/dev/null", "new-session", "-d", "-x", "200", shell]);
        terminal
    }

    fn run_tmux(&self, args: &[&str]) -> String {
        self.0
            .run("tmux", ["-S", self.0.with_root_dir().with_dir("tmux").as_str()].iter().chain(args))
            .assert_success()
            .stdout
            .clone()
    }

    #[track_caller]
    fn wait_for_text(&self, text: &str) {
        for _ in 0..600 {
            if self.run_tmux(&["capture-pane", "-p"]).contains(text) {
                return;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        panic!("expected {text:?} in\n{}", self.run_tmux(&["capture-pane", "-p"]));
    }

    /// Sends `input`, Tab and an `@` that marks the cursor position, and expects the screen to show `expected`.
    #[track_caller]
    fn assert_completion(&self, input: &str, expected: &str) {
        self.run_tmux(&["send-keys", "C-u", input, "Tab", "@"]);
        self.wait_for_text(&format!("{expected}@"));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.run_tmux(&["kill-server"]);
    }
}

fn assert_shell_completions(shell: &str, profile: &str, script: &str) {
    let repo = create_in_tree_repo();
    repo.run_internos("workstream create 'auth flow'").assert_success();
    repo.create_worktree("login");
    let output = repo.run_internos("setup completions").assert_success();
    let fpath = output.stderr.split_once("before compinit: ").map_or("", |(_, line)| line);
    repo.with_root_dir().write(profile, script.replace("FPATH", fpath));
    let terminal = Terminal::open(&repo, shell);
    terminal.wait_for_text("ready>");
    terminal.assert_completion("git internos workt", "git internos worktree ");
    terminal.assert_completion("git internos worktree path lo", "git internos worktree path login ");
    terminal.assert_completion("git internos recall --works", "git internos recall --workstream ");
    terminal.assert_completion("git internos status --workstream au", "status --workstream auth\\ flow ");
    terminal.assert_completion("git internos status --format=j", "status --format=json ");
    terminal.assert_completion("git internos tidy workstr", "tidy workstreams/");
    terminal.assert_completion("git-internos worktree land l", "git-internos worktree land login ");
}

#[cfg(target_os = "linux")]
#[test]
fn bash_completes_commands_and_names() {
    assert_shell_completions("bash", "home/.bashrc", ". /usr/share/bash-completion/bash_completion\nPS1='ready> '\n");
}

#[test]
fn zsh_completes_commands_and_names() {
    assert_shell_completions("zsh", "home/.zshrc", "FPATH\nautoload -U compinit; compinit -u\nPS1='ready> '\n");
}

#[test]
fn fish_completes_commands_and_names() {
    let profile = "mkdir -p ~/.local/share/fish/generated_completions ~/.cache/fish/generated_completions\nfunction fish_prompt; echo 'ready> '; end\n";
    assert_shell_completions("fish", "home/.config/fish/config.fish", profile);
}
