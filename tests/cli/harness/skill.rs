use crate::sandbox::create_default_repo;

#[test]
fn skill_file_is_short_and_its_commands_succeed() {
    let repo = create_default_repo();
    repo.run_internos("init").assert_success();
    repo.with_env("INTERN_SESSION_ID", "other").run_internos("register reviewer").assert_success();
    let skill = repo.run_internos("setup skill").assert_success().stdout.clone();
    assert!(skill.starts_with("---\nname: git-internos\n") && skill.lines().count() < 80);
    assert!(repo.run_internos("setup skill --plain").assert_success().stdout.starts_with("\n# git internos"));
    let commands: Vec<&str> = skill.split("```").skip(1).step_by(2).flat_map(|block| block.lines().skip(1)).collect();
    assert_eq!(commands.len(), skill.matches("git internos ").count());
    let worktree = repo.with_dir(repo.run_shell(commands[0]).assert_success().trim_stdout());
    for command in &commands[1..] {
        worktree.run_shell(command).assert_success();
    }
    worktree
        .run_internos("task show TASK-002")
        .assert_success()
        .assert_contains("Add the form")
        .assert_contains("done");
}
