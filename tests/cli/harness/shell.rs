use crate::sandbox::{TestEnvironment, create_in_tree_sandbox};

/// Runs `script` in `shell`, and returns its output. Returns `None` if `shell` is not installed.
fn run_script(repo: &TestEnvironment, shell: &str, script: &str) -> Option<String> {
    let load_command =
        if shell == "fish" { "git internos setup shell | source" } else { "eval \"$(git internos setup shell)\"" };
    let shell = repo.run_shell(&format!("command -v {shell} || true")).assert_success().trim_stdout().to_owned();
    (!shell.is_empty()).then(|| {
        let output =
            repo.with_env("SHELL", &shell).run(&shell, ["-c", &format!("{load_command}\n{script}")]).assert_success();
        output.stdout.replace(repo.as_str(), ".")
    })
}

#[test]
fn icd_changes_directory_and_creates_worktree_when_requested() {
    for shell in ["bash", "zsh", "fish"] {
        let repo = create_in_tree_sandbox().init_repo("it's a $repo");
        let script = "icd one || echo none; icd || echo usage; pwd\nicd -c one --branch fix/one; pwd\nicd -c two\nicd one; git branch --show-current\nicd -c two; icd -c 'Bad;name' || pwd";
        let expected = "none\nusage\n.\n./code/.worktrees/one\nfix/one\n./code/.worktrees/two\n";
        assert_eq!(run_script(&repo, shell, script).as_deref().unwrap_or(expected), expected, "{shell}");
        let completion = match shell {
            "bash" => run_script(&repo, shell, "_icd icd t; echo \"${COMPREPLY[@]}\""),
            "fish" => run_script(&repo, shell, "complete -C 'icd t'"),
            _ => run_script(&repo, shell, "compadd() { echo $2 }; _icd | tail -1"),
        };
        assert_eq!(completion.as_deref().map_or("two", str::trim), "two", "{shell}");
    }
}
