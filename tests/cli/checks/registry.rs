use std::os::unix::fs::MetadataExt;

use super::{create_project, replace_in_file};
use crate::sandbox::{TestEnvironment, create_in_tree_sandbox};

const REGISTRY: &str = "projects/REGISTRY.md";

fn read_without_timestamp(environment: &TestEnvironment, file: &str) -> String {
    environment.read(file).lines().filter(|line| !line.starts_with("> Generated: 2")).collect::<Vec<_>>().join("\n")
}

#[test]
fn registry_lists_workstreams_sorted_and_escaped() {
    let workspace = create_in_tree_sandbox().create_dir("ws");
    let web_project = create_project(&workspace, "projects/web", &["z", "a|b"]);
    let child_project = create_project(&workspace, "projects/org/child", &["lost", "bad"]);
    web_project.write("workstreams/z/STATUS.md", "\u{feff}- **phase:** it's a | b <i>\r\n");
    replace_in_file(&web_project, "workstreams/z/BRIEF.md", "discord:z", "internal:a`b");
    replace_in_file(&web_project, "workstreams/a|b/BRIEF.md", "owner: ana", "owner:");
    web_project.write("workstreams/archived/old/BRIEF.md", "");
    web_project.init_repo("code/api").write("workstreams/no/BRIEF.md", "");
    web_project.run_internos("worktree create one").assert_success();
    replace_in_file(&child_project, "workstreams/lost/BRIEF.md", "discord:lost", "42");
    child_project.write("workstreams/bad/STATUS.md", b"\xff");
    std::fs::remove_file(child_project.join("workstreams/bad/MEMORY.md")).unwrap();
    web_project.run_internos("registry").assert_success().assert_contains("4 workstreams").assert_contains("not UTF-8");
    insta::assert_snapshot!(read_without_timestamp(&workspace, REGISTRY), @r"
    # Workstream Registry

    > Derived from the workstreams' files. Edits here are overwritten.
    > To refresh it: `git internos registry`

    ---

    ## Summary

    | Metric | Count |
    | --- | --- |
    | Projects | 2 |
    | Workstreams (non-archived) | 4 |
    | Healthy | 1 |
    | Incomplete | 2 |
    | Unbound | 1 |
    | Worktrees | 1 |

    ---

    ## Workstreams

    | Project | Workstream | Thread ID | Phase | Owner | Health | Path |
    | --- | --- | --- | --- | --- | --- | --- |
    | org/child | bad | `discord:bad` | — | ana | incomplete | `projects/org/child/workstreams/bad/` |
    | org/child | lost | `42` | build | ana | unbound | `projects/org/child/workstreams/lost/` |
    | web | a\|b | `discord:a\|b` | build | — | incomplete | `projects/web/workstreams/a\|b/` |
    | web | z | `` internal:a`b `` | it's a \| b \<i> | ana | healthy | `projects/web/workstreams/z/` |

    ---

    ## Worktrees

    | Project | Worktrees | Ledger |
    | --- | --- | --- |
    | web | 1 | `projects/web/code/WORKTREES.md` |

    ---

    ## Unbound Workstreams

    | Project | Workstream | Owner | Issues | Path |
    | --- | --- | --- | --- | --- |
    | org/child | lost | ana | malformed thread_id | `projects/org/child/workstreams/lost/` |

    ---

    ## Incomplete Workstreams

    | Project | Workstream | Issues | Path |
    | --- | --- | --- | --- |
    | org/child | bad | missing MEMORY.md; unreadable STATUS.md | `projects/org/child/workstreams/bad/` |
    | web | a\|b | missing owner | `projects/web/workstreams/a\|b/` |
    ");
}

#[test]
fn registry_rewrites_file_only_when_content_changed() {
    let workspace = create_in_tree_sandbox().create_dir("ws");
    let project = create_project(&workspace, "projects/p", &["a"]);
    workspace.run_internos("registry --check").assert_exit_code(1).assert_contains("+# Workstream Registry");
    assert!(!workspace.exists(REGISTRY));
    workspace.run_internos("registry").assert_success().assert_contains("Wrote projects/REGISTRY.md");
    workspace.write(REGISTRY, workspace.read(REGISTRY).replace("Generated: 2", "Generated: 1").replace('\n', "\r\n"));
    let read_state = || (workspace.join(REGISTRY).metadata().unwrap().ino(), workspace.read(REGISTRY));
    let state_before = read_state();
    workspace.run_internos("registry --check").assert_success();
    assert_eq!(workspace.run_internos("registry --json").assert_success().parse_json()[0]["state"], "current");
    project.write("workstreams/a/STATUS.md", "Phase: ship\n");
    workspace
        .run_internos("registry --check")
        .assert_exit_code(1)
        .assert_contains("-| p | a | `discord:a` | build")
        .assert_contains("+| p | a | `discord:a` | ship");
    assert_eq!(read_state(), state_before);
    workspace.run_internos("registry").assert_success();
    workspace.run_internos("registry --check").assert_success();
}

#[test]
fn registry_writes_container_index_and_preserves_user_file() {
    let container = create_in_tree_sandbox().create_dir("all");
    create_project(&container, "b/projects/p", &["one", "two"]);
    create_project(&container, "a/projects/p", &["three"]);
    container.write("REGISTRY.md", "# Our docker registry\n");
    container.run_internos("registry").assert_exit_code(5).assert_contains("not a generated registry");
    assert!(!container.exists("a/projects/REGISTRY.md") && container.read("REGISTRY.md").contains("docker"));
    container.write("REGISTRY.md", "# Workspaces Container Registry\nby the script\n");
    container.with_root_dir().run_internos("registry all").assert_success();
    let rows = "| a | 1 | `a/projects/REGISTRY.md` |\n| b | 2 | `b/projects/REGISTRY.md` |\n";
    assert!(container.read("REGISTRY.md").ends_with(rows));
    assert!(container.read("b/projects/REGISTRY.md").contains("`projects/p/workstreams/two/`"));
}

#[test]
fn registry_supports_standalone_project_and_rejects_external_symlink() {
    let project = create_project(&create_in_tree_sandbox(), "p", &["a"]);
    project.with_root_dir().write("outside.md", "");
    std::os::unix::fs::symlink("../outside.md", project.join("REGISTRY.md")).unwrap();
    project.run_internos("registry").assert_exit_code(5).assert_contains("resolves outside");
    std::fs::remove_file(project.join("REGISTRY.md")).unwrap();
    project.run_internos("registry").assert_success();
    assert!(project.read("REGISTRY.md").contains("| healthy | `workstreams/a/` |"));
    project.with_root_dir().run_internos("registry home").assert_exit_code(2);
}
