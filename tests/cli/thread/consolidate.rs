use super::{append_entry, create_thread_repo, list_open_steps};

#[test]
fn consolidate_moves_file_and_adds_symlink_and_entry() {
    let (repo, dir) = create_thread_repo();
    append_entry(&repo, "a", "see notes.md:1", &["go -> @orchestrator", "decide -> @user"]).assert_success();
    dir.write("notes.md", "notes\n");
    let original_text = dir.read("thread.md");
    repo.run_internos("thread consolidate t notes.md --to docs/adr/").assert_success().assert_contains("entry 2");
    assert_eq!([repo.read("docs/adr/notes.md"), dir.read("notes.md")], ["notes\n"; 2]);
    assert_eq!(dir.join("notes.md").read_link().unwrap().to_str(), Some("../../docs/adr/notes.md"));
    assert!(
        dir.read("thread.md").strip_prefix(&original_text).unwrap().contains("Moved `notes.md` to `docs/adr/notes.md`")
    );
    assert_eq!(list_open_steps(&repo), ["1.1 orchestrator go", "1.2 user decide"]);
    repo.run_internos("thread consolidate t notes.md --to other.md")
        .assert_exit_code(5)
        .assert_contains("already a link");
}

#[test]
fn consolidate_refuses_existing_or_external_destination() {
    let (repo, dir) = create_thread_repo();
    dir.write("notes.md", "notes\n");
    std::os::unix::fs::symlink(repo.with_root_dir().create_dir("outside").path, repo.join("link")).unwrap();
    let original_text = dir.read("thread.md");
    for destination in ["README.md", "../out.md", ".git/hooks/x", ".work/x.md", "link/x.md", "missing/../link/x.md"] {
        repo.run_internos(&format!("thread consolidate t notes.md --to {destination}")).assert_exit_code(5);
    }
    repo.run_internos("thread consolidate t thread.md --to x.md").assert_exit_code(5);
    repo.run_internos("thread consolidate t ../../README.md --to x.md")
        .assert_exit_code(1)
        .assert_contains("no side file");
    assert_eq!([dir.read("thread.md").as_str(), &repo.read("README.md")], [&original_text, "readme\n"]);
    assert!(!dir.join("notes.md").is_symlink());
}
