//! Thread ids across a container, and shared inboxes.

use crate::sandbox::{TestEnvironment, create_in_tree_sandbox};

fn create_project(root: &TestEnvironment, path: &str) -> TestEnvironment {
    root.write(format!("{path}/PROJECT.md"), "");
    root.with_dir(path)
}

#[test]
fn thread_id_is_exact_and_unique_across_container() {
    let root = create_in_tree_sandbox();
    let (shop_project, blog_project) =
        (create_project(&root, "all/one/projects/shop"), create_project(&root, "all/two/projects/web/blog"));
    shop_project.write("workstreams/auth/BRIEF.md", "- **Thread ID:** `discord:42`\nthread_id_devin: devin:x\n");
    for skipped_dir in ["code/app", "workstreams/archived", "../archived/old"] {
        shop_project.write(format!("{skipped_dir}/workstreams/x/BRIEF.md"), "thread_id: discord:42\n");
    }
    shop_project.write("workstreams/archived/BRIEF.md", "thread_id: discord:42\n");
    blog_project.write("workstreams/broken/BRIEF.md", b"\xff");
    let outside_dir = root.with_dir("home").with_env("INTERNOS_WORKSPACE", format!(":/missing:{}/all", root.as_str()));
    for cwd in [&blog_project, &root.with_dir("all"), &root.with_dir("all/two"), &outside_dir] {
        for id in ["discord:42", "devin:x"] {
            assert_eq!(
                cwd.run_internos(&format!("resolve --thread-id {id}")).assert_success().trim_stdout(),
                shop_project.with_dir("workstreams/auth").as_str()
            );
        }
        cwd.run_internos("resolve --thread-id discord:4")
            .assert_exit_code(4)
            .assert_contains("broken/BRIEF.md:1 is not UTF-8");
    }
    for flags in ["", "--project ."] {
        blog_project
            .run_internos(&format!("workstream create x --thread-id discord:42 {flags}"))
            .assert_exit_code(5)
            .assert_contains("already bound");
    }
    assert!(!blog_project.exists("workstreams/x"));
}

#[test]
fn concurrent_binds_of_one_id_succeed_exactly_once() {
    let root = create_in_tree_sandbox();
    let projects: Vec<_> =
        (0..6).map(|index| create_project(&root, &format!("all/w{}/projects/p{index}", index % 2))).collect();
    let codes: Vec<_> = std::thread::scope(|scope| {
        let create_workstream =
            |project: &TestEnvironment| project.run_internos("workstream create x --thread-id discord:1").exit_code;
        let runs: Vec<_> = projects.iter().map(|project| scope.spawn(move || create_workstream(project))).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    });
    assert_eq!(codes.iter().sum::<i32>(), 5 * 5, "{codes:?}");
}

#[test]
fn shared_inbox_id_is_limited_to_and_resolves_to_one_project() {
    let root = create_in_tree_sandbox();
    let (desk_project, other_project) =
        (create_project(&root, "ws/projects/desk"), create_project(&root, "ws/projects/other"));
    let create_workstream = |project: &TestEnvironment, name: &str, id: &str| {
        project.run_internos(&format!("workstream create {name} --thread-id {id}"))
    };
    create_workstream(&desk_project, "a", "whatsapp:1").assert_success();
    create_workstream(&desk_project, "d", "discord:1").assert_success();
    for unshared_config in
        ["shared_thread_ids: true\n", "<!--\nshared_thread_ids: true\nshared_thread_platforms: whatsapp\n-->"]
    {
        desk_project.write("PROJECT.md", unshared_config);
        create_workstream(&desk_project, "b", "whatsapp:1").assert_exit_code(5);
    }
    for platforms in ["\"Discord, WhatsApp\" # both", "[discord, whatsapp]", "\n  - discord\n  - whatsapp"] {
        let shared_config = format!("shared_thread_ids: TRUE # yes\nshared_thread_platforms: {platforms}\n");
        desk_project.write("PROJECT.md", &shared_config);
        other_project.write("PROJECT.md", &shared_config);
        create_workstream(&desk_project, &format!("b{}", platforms.len()), "whatsapp:1").assert_success();
        create_workstream(&desk_project, "e", "discord:1").assert_exit_code(5);
        create_workstream(&other_project, "c", "whatsapp:1").assert_exit_code(5);
    }
    assert_eq!(
        other_project.run_internos("resolve --thread-id whatsapp:1").assert_success().trim_stdout(),
        desk_project.as_str()
    );
    other_project
        .run_internos("status --thread-id whatsapp:1")
        .assert_exit_code(5)
        .assert_contains("--workstream NAME");
    other_project.write("workstreams/c/BRIEF.md", "thread_id: whatsapp:1\n");
    other_project.run_internos("resolve --thread-id whatsapp:1").assert_exit_code(5).assert_contains("several briefs");
}

#[test]
fn workspace_search_skips_linked_worktrees() {
    let root = create_in_tree_sandbox();
    let shop_project = root.init_repo("all/one/projects/shop");
    let workspace = root.init_repo("all/two");
    shop_project.run_internos("workstream create a --thread-id discord:1").assert_success();
    create_project(&workspace, "projects/blog")
        .run_internos("workstream create b --thread-id discord:2")
        .assert_success();
    for repo in [&shop_project, &workspace] {
        repo.commit_all();
        repo.run_git("worktree add -q ../copy");
    }
    let bare_repo = root.create_dir("all/one/projects/bare");
    root.init_repo("source").run_git("clone -q --bare . ../all/one/projects/bare/.git");
    bare_repo.run_git("worktree add -q main main");
    bare_repo.run_internos("workstream create c --thread-id discord:3").assert_success();
    bare_repo.with_dir("main").commit_all();
    bare_repo.run_git("worktree add -q feature");
    let paths =
        ["one/projects/shop/workstreams/a", "two/projects/blog/workstreams/b", "one/projects/bare/main/workstreams/c"];
    for cwd in ["all", "all/copy", "all/one/projects/copy", "all/one/projects/bare/feature"] {
        for (index, path) in paths.iter().enumerate() {
            let output =
                root.with_dir(cwd).run_internos(&format!("resolve --thread-id discord:{}", index + 1)).assert_success();
            assert_eq!(output.trim_stdout(), root.with_dir("all").with_dir(path).as_str());
        }
    }
}
