//! Claims acquired in the subshells of a shell without a harness.

use crate::mcp::client::Client;
use crate::sandbox::create_in_tree_repo;

#[test]
fn subshell_claim_excludes_sibling_and_passes_to_parent_on_exit() {
    let claim_script = "output=$(git internos claim a.rs | cat); echo >ready; cat done";
    for setup in ["", "git internos register me"] {
        for subshell in [format!("( {claim_script} )"), format!("sh -c '{claim_script}'")] {
            let repo = create_in_tree_repo();
            let script = format!(
                "mkfifo ready done; {setup}
                {subshell} &
                cat ready
                ( git internos claim a.rs; echo sibling=$? )
                git internos release a.rs; echo parent=$?
                echo >done; wait
                git internos claim a.rs; echo after=$?"
            );
            repo.write("job.sh", script);
            let output = repo
                .run("bash", ["job.sh"])
                .assert_success()
                .assert_contains("sibling=5")
                .assert_contains("parent=5")
                .assert_contains("a subshell");
            output.assert_contains("after=0").assert_contains("\"renewed\": true");
        }
    }
}

#[test]
fn subshell_keeps_its_claim_when_it_execs_git() {
    let repo = create_in_tree_repo();
    repo.run_internos("hooks install").assert_success();
    repo.write("README.md", "edited\n");
    repo.write("job.sh", "set -e\n( git internos claim README.md; exec git commit -qam edit )\n( git internos claim b.rs; exec git-internos release b.rs )\n");
    repo.run("bash", ["job.sh"]).assert_success();
}

#[test]
fn background_subshell_keeps_its_claim_after_its_parent_exits() {
    let repo = create_in_tree_repo();
    let subshell = "git internos claim a.rs; echo >ready; cat done; git internos release a.rs; echo $? >status";
    repo.write("job.sh", format!("mkfifo ready done status\n( {subshell} ) >/dev/null 2>&1 &\ncat ready\n"));
    repo.run("bash", ["job.sh"]).assert_success();
    let attempt = repo.run_internos("claim a.rs");
    assert_eq!(repo.run_shell("echo >done; cat status").assert_success().trim_stdout(), "0");
    attempt.assert_exit_code(5);
}

#[test]
fn shell_that_launches_the_mcp_server_does_not_own_its_claims() {
    let repo = create_in_tree_repo();
    let mut command = repo.build_command("sh");
    command.args(["-c", "git internos mcp; true"]);
    let mut client = Client::start(command, "test");
    let build_arguments = |action: &str| serde_json::json!({"action": action, "keys": ["README.md:10"]});
    assert!(client.call_tool("claim", build_arguments("claim")).unwrap().contains(r#""key":"README.md""#));
    repo.run_internos("claim README.md").assert_success().assert_contains("renewed");
    assert_eq!(client.call_tool("claim", build_arguments("release")).unwrap(), r#"{"released":["README.md"]}"#);
    client.disconnect();
}

#[test]
fn renewal_in_a_subshell_keeps_the_parent_as_owner() {
    for key in ["README.md", "'*.md'"] {
        let repo = create_in_tree_repo();
        repo.run_internos("hooks install").assert_success();
        let script = format!(
            "mkfifo ../ready ../done; git internos claim README.md
            ( git internos claim {key}; echo subshell=$?; echo >../ready; cat ../done; true ) &
            cat ../ready
            git internos claim README.md; echo renewal=$?
            echo edited >README.md; git commit -qam edit; echo commit=$?
            echo >../done; wait"
        );
        repo.write("job.sh", script);
        repo.run("bash", ["job.sh"])
            .assert_success()
            .assert_contains("subshell=0")
            .assert_contains("renewal=0")
            .assert_contains("commit=0");
    }
}
