use super::{create_home, query_titles};
use crate::sandbox::create_in_tree_repo;

#[test]
fn add_writes_documented_format_and_show_accepts_every_reference() {
    let (home, knowledge) = create_home();
    let title = r#"Tokens: "single" use, # always and ever"#;
    let add_command = format!(
        "knowledge add '{title}' --tags auth,jwt --card 007 --from-commit 12e345 --confidence validated --evidence test"
    );
    assert_eq!(home.run_internos(&add_command).assert_success().trim_stdout(), "FACT-001");
    let path = "facts/FACT-001-tokens-single-use-always-and.md";
    let text = knowledge.read(path);
    let front_matter: serde_yaml::Value = serde_yaml::from_str(text.split("---\n").nth(1).unwrap()).unwrap();
    assert_eq!(
        [&front_matter["title"], &front_matter["refs"][0]["card"], &front_matter["refs"][1]["commit"]],
        [title, "007", "12e345"]
    );
    assert_eq!(front_matter["confirmed"], front_matter["created"]);
    assert!(text.ends_with(&format!("## Statement\n\n{title}\n\n## Evidence\n\ntest\n\n## Depends on\n")));
    for name in
        ["FACT-001", "fact-1", "1", "[[FACT-001-tokens-single-use-always-and]]", path, &format!("~/.knowledge/{path}")]
    {
        assert_eq!(home.run_internos(&format!("knowledge show {name}")).assert_success().stdout, text);
    }
    for name in ["FACT-002", "FACT-001-tokens", "../.gitconfig", "''"] {
        home.run_internos(&format!("knowledge show {name}")).assert_exit_code(4);
    }
    home.run_internos(&format!("knowledge add '{title}'")).assert_success().assert_contains("resembles FACT-001");
}

#[test]
fn spike_is_referenced_by_path() {
    let (home, knowledge) = create_home();
    let output =
        home.run_internos("knowledge add --spike 'Why login is slow' --card 007 --answer bcrypt").assert_success();
    assert_eq!(output.trim_stdout(), knowledge.with_dir("spikes/001-why-login-is-slow.md").as_str());
    home.run_internos(&format!("knowledge show {}", output.trim_stdout()))
        .assert_success()
        .assert_contains("**Card:** 007")
        .assert_contains("## Open questions");
    home.run_internos(&format!("knowledge add Hashing --from-spike {}", output.trim_stdout())).assert_success();
    assert!(knowledge.read("facts/FACT-001-hashing.md").contains(output.trim_stdout()));
    assert_eq!(query_titles(&home, "bcrypt"), ["Why login is slow"]);
    home.run_internos("knowledge invalidate 001-why-login-is-slow --reason remeasured").assert_success();
    assert!(query_titles(&home, "bcrypt").is_empty());
    home.run_internos("knowledge add --spike X --tags a").assert_exit_code(2);
}

#[test]
fn add_assigns_unique_numbers_when_run_concurrently() {
    let (home, knowledge) = create_home();
    knowledge.write("facts/FACT-998-old.md", "old\n");
    let output = home.run_shell("for n in $(seq 8); do git internos knowledge add make & done; wait").assert_success();
    let mut numbers: Vec<u32> = output.stdout.lines().map(|id| id["FACT-".len()..].parse().unwrap()).collect();
    numbers.sort();
    assert_eq!(numbers, (999..1007).collect::<Vec<_>>());
    assert_eq!(query_titles(&home, "make").len(), 8);
}

#[test]
fn invalidate_preserves_fact_and_lists_dependents() {
    let (home, knowledge) = create_home();
    let original_text =
        "\u{feff}---\r\ntitle: Redis: evicts\r\nConfidence: Validated # by me\r\n---\r\n## Depends on\r\nFACT-003";
    knowledge.write("facts/FACT-001-redis.md", original_text);
    for fact in ["second --depends-on FACT-001", "third --depends-on 2", "unrelated"] {
        home.run_internos(&format!("knowledge add {fact}")).assert_success();
    }
    home.run_internos("knowledge invalidate 1 --reason 'policy changed'")
        .assert_success()
        .assert_contains("Check FACT-003")
        .assert_not_contains("FACT-004");
    let text = knowledge.read("facts/FACT-001-redis.md");
    assert!(text.starts_with(&original_text.replace("Validated", "invalidated")));
    assert!(text.ends_with("**Reason:** policy changed\r\n**Cascade:** FACT-002, FACT-003\r\n"));
    assert!(query_titles(&home, "redis").is_empty());
    assert_eq!(query_titles(&home, "redis --all"), ["Redis: evicts"]);
    home.run_internos("knowledge invalidate 1 --reason again").assert_success().assert_contains("already");
    assert_eq!(knowledge.read("facts/FACT-001-redis.md"), text);
    home.run_internos("knowledge add fifth --depends-on 1").assert_exit_code(5);
    home.run_internos("knowledge add fifth --depends-on 99").assert_exit_code(4);
}

#[test]
fn knowledge_dir_is_read_only_from_user_config() {
    let repo = create_in_tree_repo();
    repo.write(".internos", format!("[internos]\nknowledgeDir = {}/team\n", repo.as_str()));
    repo.run_internos("knowledge add one").assert_success().assert_contains("home/.knowledge/facts");
    repo.run_git("config --global internos.knowledgeDir ~/engineering");
    repo.run_internos("knowledge add two").assert_success().assert_contains("home/engineering/facts");
    repo.run_git("config internos.knowledgeDir relative");
    repo.run_internos("knowledge add three").assert_exit_code(1).assert_contains("absolute");
}

#[test]
fn list_shows_matching_notes_newest_first() {
    let (home, knowledge) = create_home();
    home.run_internos("knowledge list").assert_success().assert_contains("No notes in");
    knowledge.write("facts/FACT-001-a.md", "---\ntitle: A\ncreated: 2020-03-01\ntags: [auth]\n---\n");
    knowledge.write("facts/FACT-002-b.md", "---\ntitle: B\ncreated: 2020-01-01\nconfidence: invalidated\n---\n");
    knowledge.write("facts/FACT-003-c.md", "# C\n");
    knowledge.write("facts/FACT-004-d.md", b"\xff");
    knowledge.write("spikes/001-e.md", "# E\n\n**Date:** 2020-02-01\n");
    for (flags, expected) in [("", "AEC"), ("--all", "AEBC"), ("--kind spike", "E"), ("--tag Auth", "A")] {
        let output = home.run_internos(&format!("knowledge list --json {flags}")).assert_success();
        let notes = output.assert_contains("FACT-004-d.md").parse_json();
        let titles: String = notes.as_array().unwrap().iter().map(|note| note["title"].as_str().unwrap()).collect();
        assert_eq!(titles, expected);
    }
    home.run_internos("knowledge list --tag none").assert_success().assert_contains("No note matches");
}
