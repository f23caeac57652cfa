//! Keys that name a position in a file.

use super::*;
use crate::sandbox::create_in_tree_repo;

fn claim_key(caller: &TestEnvironment, key: &str) -> String {
    collect_field(&run_json(caller, &format!("claim '{key}'"))["claims"], "key").remove(0)
}

#[test]
fn position_claims_and_releases_the_file() {
    let repo = create_in_tree_repo();
    let (owner, other_agent) = (register_agent(&repo, "owner"), register_agent(&repo, "other"));
    for file in ["Makefile", "src/a.rs", "app/[id].tsx"] {
        repo.write(file, "text\n");
        for suffix in [":10", ":10:5", ":10:5:", ":10-20", ":10,20", "#L10", "#L10-L20", "#section"] {
            assert_eq!(claim_key(&owner, &format!("{file}{suffix}")), file);
            other_agent.run_internos(&format!("claim '{file}:99'")).assert_exit_code(5);
            owner.run_internos(&format!("release '{file}{suffix}'")).assert_success();
        }
    }
    assert_eq!(claim_key(&owner.with_dir("src"), "a.rs::tests::parse"), "src/a.rs");
    assert_eq!(claim_key(&owner, "src/new.rs:10:5"), "src/new.rs");
}

#[test]
fn labels_and_literal_file_names_keep_their_suffix() {
    let repo = create_in_tree_repo();
    for file in ["log", "log:10", "deploy", "port/index"] {
        repo.write(file, "text\n");
    }
    for key in ["log:10", "port:8080", "deploy:staging", "example.com:443", "host.example:443", "http://host/a.html:80"]
    {
        assert_eq!(claim_key(&repo, key), key);
    }
    assert_eq!(claim_key(&repo, "log:10:3"), "log:10");
    create_session(&repo, "other").run_internos("claim log deploy port:8081").assert_success();
}

#[test]
fn release_finds_the_claim_after_the_file_is_created_or_deleted() {
    let repo = create_in_tree_repo();
    repo.run_internos("claim README.md:1 new.rs:1 port").assert_success();
    repo.run_shell("rm README.md; touch new.rs").assert_success();
    repo.run_internos("release README.md:1 new.rs:1").assert_success();
    repo.run_internos("release port:8080").assert_exit_code(1);
    assert_eq!(collect_field(&run_json(&repo, "claims")["claims"], "key"), ["port"]);
}

#[test]
fn position_claims_new_file_when_directory_or_extension_is_known() {
    let repo = create_in_tree_repo();
    assert_eq!(claim_key(&repo, "first.rs:10"), "first.rs:10");
    repo.commit_file("src/lib.rs", "");
    for file in ["new.rs", "bin/deploy", "src/new.py"] {
        assert_eq!(claim_key(&register_agent(&repo, "owner"), &format!("{file}:10")), file);
        register_agent(&repo, "other").run_internos(&format!("claim {file}")).assert_exit_code(5);
    }
}
