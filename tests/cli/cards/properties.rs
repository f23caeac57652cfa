use git_internos::cards::{CardRef, CardStatus, NewCardRequest, NewSessionRequest};
use jiff::civil::Date;
use proptest::prelude::*;

use super::{CARD_PATH, SESSION_PATH, get_work_dir, open_store};
use crate::sandbox::{create_in_tree_sandbox, create_seeded_config};

fn get_fixed_date() -> Date {
    "2027-01-04".parse().unwrap()
}

fn parse_card_ref(text: &str) -> CardRef {
    text.parse().unwrap()
}

/// Generates lines of a focus section in arbitrary order, with traceable marker words.
fn generate_malformed_section() -> impl Strategy<Value = String> {
    let line_templates = [
        "### Done",
        "### In progress",
        "### Next",
        "**Next**",
        "## Current focus",
        "## Tasks",
        "- [ ] @",
        "- [x] @",
        "1. @",
        "  - @",
        "\u{a0}2) é@",
        "  @",
        "@",
        "",
        "```",
        "<!-- @",
        "-->",
        "- [ ] @ <!--",
        "(none)",
        "- [ ]",
        "-[ ] @",
        "---",
    ];
    let line =
        (proptest::sample::select(line_templates.to_vec()), proptest::sample::select(vec!["\n", "\n", "\n", "\r\n"]));
    (proptest::collection::vec(line, 0..14), any::<bool>()).prop_map(|(lines, omits_final_newline)| {
        let numbered_lines =
            lines.iter().enumerate().map(|(index, (line, end))| line.replace('@', &format!("w{index}w")) + end);
        let text: String = numbered_lines.collect();
        if omits_final_newline { text.trim_end().to_owned() } else { text }
    })
}

proptest! {
    #![proptest_config(create_seeded_config(60))]

    #[test]
    fn advance_finishes_tasks_in_order(tasks in proptest::collection::vec("[ab]|none|Handoff: x|[!-~é]{1,8}", 1..5)) {
        let test_env = create_in_tree_sandbox();
        let store = open_store(&test_env);
        let lines = tasks.iter().map(|task| task.parse().unwrap()).collect();
        let title = tasks[0].parse().unwrap();
        let request = NewCardRequest { title, status: CardStatus::Active, tags: vec![], objective: None, context: None, tasks: lines };
        store.create_card(&request, get_fixed_date()).unwrap();
        let request = NewSessionRequest { repo: "api".parse().unwrap(), branch: None, worktree: test_env.path.clone() };
        let session = store.create_session(&parse_card_ref("1"), &request, get_fixed_date()).unwrap();
        for (index, task) in tasks.iter().enumerate() {
            let result = store.advance_session(&session, get_fixed_date()).unwrap();
            prop_assert_eq!((result.finished_task.as_ref(), result.ready_for_review), (Some(task), index + 1 == tasks.len()));
            let done_flags: Vec<bool> = store.find_card(&parse_card_ref("1")).unwrap().list_tasks().iter().map(|task| task.is_done).collect();
            prop_assert_eq!(done_flags, (0..tasks.len()).map(|task_index| task_index <= index).collect::<Vec<_>>());
        }
    }
}

proptest! {
    #![proptest_config(create_seeded_config(400))]

    #[test]
    fn advance_loses_no_text_when_files_are_malformed(card in generate_malformed_section(), session in generate_malformed_section()) {
        let test_env = create_in_tree_sandbox();
        get_work_dir(&test_env).write(CARD_PATH, format!("---\ntitle: T\n---\n## Tasks\n{card}"));
        get_work_dir(&test_env).write(SESSION_PATH, format!("---\ncard: 1\n---\n## Current focus\n### In progress\n{session}"));
        let store = open_store(&test_env);
        let parsed_session = store.find_session(&parse_card_ref("001-api")).unwrap();
        let has_failed = store.advance_session(&parsed_session, get_fixed_date()).is_err();
        let new_session = get_work_dir(&test_env).read(SESSION_PATH);
        prop_assert!(!has_failed || new_session.ends_with(&session));
        for word in (0..14).map(|index| format!("w{index}w")).filter(|word| session.contains(word)) {
            prop_assert!(new_session.contains(&word), "expected {word} in\n{new_session}");
        }
        let user_sections = card.split("## Current focus").next().unwrap().replace("[ ]", "[x]");
        prop_assert!(get_work_dir(&test_env).read(CARD_PATH).replace("[ ]", "[x]").contains(&user_sections));
    }
}
