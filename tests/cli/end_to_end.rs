//! End to end: eight concurrent agents are killed and resume; their work is landed, pruned and restored.

use std::os::unix::process::ExitStatusExt;
use std::process::{Output, Stdio};

use serde_json::Value;

use crate::sandbox::{CommandOutput, STATE_HOME, TestEnvironment, create_default_sandbox};

const AGENT_NUMBERS: [usize; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

/// An agent script that is killed with a claim, unread mail and uncommitted changes.
const KILLED_AGENT_SCRIPT: &str = r#"
set -e
git internos register "$INTERNOS_AGENT"
cd "$(git internos start "part$N" --goal "Improve part $N")"
git internos claim "src/part$N.txt"
echo morning >>"src/part$N.txt"
git commit -qam "Begin part $N"
git internos checkpoint -m begun --phase build --next "finish part $N" --commit
echo unsaved >>"src/part$N.txt"
kill -9 $$
"#;

/// An agent script that reads only the oldest message, so that the previous agent's message stays unread for `wait`.
const RESUMED_AGENT_SCRIPT: &str = r#"
set -e
git internos register "$INTERNOS_AGENT"
cd "$(git internos start "part$N")"
git internos recall
git internos inbox --limit 1
git internos claim "src/part$N.txt"
git commit -qam "Finish part $N"
git push -q -u origin HEAD
git internos send "agent$((N % 8 + 1))" "part $N is pushed"
git internos wait --timeout 2m
git internos release "src/part$N.txt"
git internos task done "$(git internos task list --workstream "part$N" --format ids)"
git internos checkpoint -m finished --phase review --commit
"#;

#[test]
fn eight_concurrent_agents_crash_resume_and_land_without_data_loss() {
    let (home, forge) = create_project_and_forge("init");
    run_agents_until_killed(&home);
    resume_and_push(&home);
    land_branches(&home, &forge);
    prune_and_restore(&home);
    archive_workstreams(&home, &forge);
}

#[test]
fn remote_squash_does_not_conflict_with_checkpoint_commits() {
    let (home, forge) = create_project_and_forge("init --in-tree");
    home.run_shell("git internos start one; git internos checkpoint --workstream one -m c --commit").assert_success();
    let start_output = home
        .run_internos("start two")
        .assert_success()
        .assert_contains("omits 1 unpushed commit of main")
        .assert_not_contains("warning");
    let second_worktree = home.with_dir(start_output.trim_stdout());
    second_worktree
        .run_internos("recall")
        .assert_success()
        .assert_contains("Workstream two")
        .assert_not_contains("Note:");
    second_worktree.commit_file("src/two.txt", "two\n");
    second_worktree.run_git("push -q origin HEAD");
    home.run_internos("checkpoint --workstream one --phase later --commit").assert_success();
    forge
        .run_shell("git pull -q; git merge -q --squash origin/feat/two; git commit -qm Two; git push -q")
        .assert_success();
    home.run_git("pull -q --no-rebase --no-edit --autostash");
    home.run_internos("task add more").assert_success();
    home.run_internos("worktree prune --yes").assert_success().assert_contains("Removed 1 worktree");

    // Unpushed commits are included if `--base` selects them or if they change code.
    home.run_internos("worktree create asked --base main").assert_success().assert_contains("now contains too");
    home.commit_file("src/workstreams/code.md", "code\n");
    assert!(
        home.with_dir(home.run_internos("start three").assert_success().trim_stdout())
            .exists("src/workstreams/code.md")
    );
}

#[test]
fn diverged_target_hint_preserves_local_merge_commits() {
    let (home, forge) = create_project_and_forge("init --in-tree");
    for name in ["one", "two"] {
        home.with_dir(home.run_internos(&format!("start {name}")).assert_success().trim_stdout())
            .commit_file(name, name);
    }
    home.run_internos("worktree land one").assert_success();
    let merge = home.run_git("rev-parse HEAD");
    forge.run_shell("git pull -q; git commit -q --allow-empty -m Elsewhere; git push -q").assert_success();
    run_hint_commands(&home, &home.run_internos("worktree land two --push").assert_exit_code(5));
    home.run_internos("worktree land two --push").assert_success();
    home.run_git(&format!("merge-base --is-ancestor {merge} origin/main"));
}

/// Returns the project's checkout, and a second clone of its remote that simulates a forge's merges.
fn create_project_and_forge(init_command: &str) -> (TestEnvironment, TestEnvironment) {
    let root = create_default_sandbox();
    let seed = root.init_repo("seed");
    AGENT_NUMBERS.iter().for_each(|n| seed.write(format!("src/part{n}.txt"), format!("part {n}\n")));
    seed.write(".gitignore", "*.log\n");
    seed.commit_all();
    root.run_shell("git clone -q --bare seed remote.git; git clone -q remote.git shop; git clone -q remote.git forge")
        .assert_success();
    let home = root.with_dir("shop");
    home.run_internos(init_command).assert_success();
    home.run_shell("git add -A; git diff --cached --quiet || git commit -qm 'Add the state files'; git push -q")
        .assert_success();
    (home, root.with_dir("forge"))
}

fn run_agents_in_parallel(home: &TestEnvironment, script: &str) -> [Output; 8] {
    // Run the script from a file, since a shell started with `-c` is attributed to its parent process.
    home.with_root_dir().write("agent.sh", script);
    let spawn = |n: usize| {
        let agent = home.with_env("N", n.to_string()).with_env("INTERNOS_AGENT", format!("agent{n}"));
        let mut shell = agent.build_command("sh");
        shell.arg("../agent.sh").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    AGENT_NUMBERS.map(spawn).map(|child| child.wait_with_output().unwrap())
}

fn run_agents_until_killed(home: &TestEnvironment) {
    for output in run_agents_in_parallel(home, KILLED_AGENT_SCRIPT) {
        assert_eq!(output.status.signal(), Some(9), "{output:?}");
    }
    let agents = home.run_internos("ls --json").assert_success().parse_json();
    assert_eq!(collect_sorted_values(&agents["agents"], "state"), ["gone"; 8]);
    let tasks = home.run_internos("task list --json").assert_success().parse_json();
    assert_eq!(collect_sorted_values(&tasks, "claimed_by"), AGENT_NUMBERS.map(|n| format!("@agent{n}")));
    home.run_internos("send all --as lead 'push by five'").assert_success();
    home.run_internos("worktree prune --yes").assert_success().assert_contains("Nothing to remove");
}

fn resume_and_push(home: &TestEnvironment) {
    for (n, output) in AGENT_NUMBERS.iter().zip(run_agents_in_parallel(home, RESUMED_AGENT_SCRIPT)) {
        assert!(output.status.success(), "{output:?}");
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(stdout.contains(&format!("Next: finish part {n}")) && stdout.contains("push by five"), "{stdout}");
        let sessions = home.read(format!("{STATE_HOME}/workstreams/part{n}/SESSIONS.md"));
        assert!(
            ["begun", "finished"].iter().all(|summary| sessions.contains(&format!("agent{n} · {summary}"))),
            "{sessions}"
        );
    }
    for n in AGENT_NUMBERS {
        home.run_internos(&format!("inbox --as agent{}", n % 8 + 1))
            .assert_success()
            .assert_contains(&format!("part {n} is pushed"));
    }
    assert_eq!(home.run_internos("task list --open --format ids").assert_success().trim_stdout(), "");
    assert_eq!(home.run_git("status --porcelain") + &home.with_dir(STATE_HOME).run_git("status --porcelain"), "");
}

/// Runs the command of each hint in `output` verbatim in a shell.
#[track_caller]
fn run_hint_commands(environment: &TestEnvironment, output: &CommandOutput) {
    let hints: Vec<&str> = output.stderr.lines().filter(|line| line.contains("`git -C ")).collect();
    assert!(!hints.is_empty(), "expected a hint with a command in\n{output}");
    for hint in hints {
        environment.with_root_dir().run_shell(hint.split('`').nth(1).unwrap()).assert_success();
    }
}

/// Lands parts 1 and 2 locally and parts 3 to 7 on `forge`, while checkpoints continue in `home`. Part 8 does not land.
fn land_branches(home: &TestEnvironment, forge: &TestEnvironment) {
    for n in AGENT_NUMBERS {
        assert_eq!(home.run_git(&format!("diff --name-only origin/main...feat/part{n}")), format!("src/part{n}.txt"));
    }
    home.run_internos("worktree land part1 --push").assert_success();
    home.run_internos("checkpoint --workstream part8 -m 'still at it' --commit").assert_success();
    forge
        .run_shell(
            "git pull -q
            git merge -q --no-ff -m 'Merge part 3' origin/feat/part3
            for n in 4 6; do git merge -q --squash origin/feat/part$n; git commit -qm \"Part $n\"; done
            for n in 5 7; do git cherry-pick main..origin/feat/part$n; done
            git push -q origin main :feat/part3 :feat/part4 :feat/part5",
        )
        .assert_success();
    assert_eq!(home.run_git("status --porcelain"), "");
    home.run_internos("worktree land part2 --squash --push").assert_success();
    forge.run_git("pull -q");
    for n in 1..=7 {
        assert_eq!(forge.read(format!("src/part{n}.txt")), format!("part {n}\nmorning\nunsaved\n"));
    }
}

fn prune_and_restore(home: &TestEnvironment) {
    let get_worktree = |n: usize| home.with_dir(format!("code/.worktrees/part{n}"));
    let tip = get_worktree(4).run_git("rev-parse HEAD");
    get_worktree(4).write("debug.log", "ignored, but wanted\n");
    get_worktree(6).write("notes.txt", "untracked\n");
    get_worktree(7).commit_file("late.txt", "after it landed\n");

    run_hint_commands(home, &home.run_internos("worktree prune --fetch --yes").assert_success());
    assert_eq!(
        home.with_dir(STATE_HOME).run_git("status --porcelain workstreams/part3 workstreams/part4 workstreams/part5"),
        ""
    );
    assert_eq!(
        collect_sorted_values(&home.run_internos("worktree list --json").assert_success().parse_json(), "name"),
        ["part6", "part7", "part8"]
    );

    home.run_internos("worktree restore part4").assert_success();
    assert_eq!(get_worktree(4).run_git("rev-parse HEAD"), tip);
    assert_eq!(get_worktree(4).read("debug.log"), "ignored, but wanted\n");
    get_worktree(4).run_internos("status").assert_success().assert_contains("Phase: review");
    get_worktree(4).run_internos("checkpoint -m 'taken up again' --commit").assert_success();

    home.run_internos("worktree remove part6 --force").assert_success();
    home.run_internos("worktree restore part6").assert_success();
    assert_eq!(get_worktree(6).read("notes.txt"), "untracked\n");
}

fn archive_workstreams(home: &TestEnvironment, forge: &TestEnvironment) {
    for n in [1, 2, 3, 5] {
        home.run_internos(&format!("workstream archive part{n} -m shipped --commit")).assert_success();
    }
    assert_eq!(home.run_git("status --porcelain") + &home.with_dir(STATE_HOME).run_git("status --porcelain"), "");
    home.run_shell("git pull -q --rebase; git push -q origin main internos-state; git fsck").assert_success();
    assert_eq!(home.run_git("log --oneline main -- workstreams TICK.md PROJECT.md"), "");
    home.run_internos("check").assert_success();
    forge.run_git("pull -q");
    let workstreams = forge.run_internos("workstream list --json").assert_success().parse_json();
    assert_eq!(collect_sorted_values(&workstreams, "workstream"), ["part4", "part6", "part7", "part8"]);
    // Another clone resumes the work that has not landed.
    let resumed_worktree = forge.with_dir(forge.run_internos("start part8").assert_success().trim_stdout());
    assert_eq!(resumed_worktree.read("src/part8.txt"), "part 8\nmorning\nunsaved\n");
}

/// Returns the sorted values of `key` in `rows`.
#[track_caller]
fn collect_sorted_values(rows: &Value, key: &str) -> Vec<String> {
    let mut values: Vec<_> = rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap().to_owned()).collect();
    values.sort();
    values
}
