use git_internos::tasks::{NewAgent, NewTask, TaskEdit, TaskEditor, TaskFile, TaskFileKind, TaskFilter, TaskStatus};
use git_internos::workspace::Project;
use proptest::prelude::*;

use super::{LOOKALIKE, NATIVE, PROSE};
use crate::sandbox::{create_in_tree_sandbox, create_seeded_config};

const SYNTAX_FRAGMENTS: &[&str] = &[
    "a",
    " ",
    "\n",
    "\r\n",
    "```",
    "```yaml",
    "### TASK-009 · x",
    "\n## Tasks\n",
    "<!--",
    "-->",
    "\"",
    "'",
    ": ",
    " #",
    "- ",
    "@",
    "[",
    "]",
    ",",
    "\\",
    "*",
    "**",
    "&",
    "null",
    "none",
    "true",
    "7",
    "é",
    "\u{85}",
    "\u{2028}",
    "\t",
    ">",
    "---",
    "status: done",
    "✅ DONE",
];

fn generate_syntax_text() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(SYNTAX_FRAGMENTS), 1..6).prop_map(|fragments| fragments.concat())
}

fn create_editor(project: &Project) -> TaskEditor<'_> {
    TaskEditor { project, agent: "@bot".parse().unwrap(), now: jiff::Timestamp::UNIX_EPOCH }
}

proptest! {
    #![proptest_config(create_seeded_config(300))]

    #[test]
    fn user_text_round_trips_without_affecting_other_tasks(
        initial_text in prop::sample::select(&[NATIVE, LOOKALIKE, PROSE][..]),
        (title, tag, name, note, description) in (generate_syntax_text(), generate_syntax_text(), generate_syntax_text(), generate_syntax_text(), generate_syntax_text()),
    ) {
        let sandbox = create_in_tree_sandbox();
        sandbox.write("TICK.md", initial_text);
        let project = Project::from_root(&sandbox.path);
        let old_tasks = TaskFile::read(&project).unwrap().unwrap().parse().tasks().to_vec();
        let new_task = NewTask {
            description: description.clone(),
            tags: tag.parse().into_iter().collect(),
            assigned_to: name.parse().ok(),
            ..NewTask::from_title(format!("t{title}").parse().or("t".parse()).unwrap())
        };
        let added = create_editor(&project).add_task(&new_task).unwrap().task.id;
        let edit = TaskEdit {
            tags: Some(new_task.tags.clone()),
            assigned_to: Some(new_task.assigned_to.clone()),
            description: Some(description.clone()),
            ..TaskEdit::default()
        };
        create_editor(&project).edit_task(&old_tasks[1].id, &edit).unwrap();
        let note = format!("{note}.");
        for id in [&added, &old_tasks[1].id] {
            create_editor(&project).add_comment(id, &note).unwrap();
            let file = TaskFile::read(&project).unwrap().unwrap();
            let detail = file.parse().get_detail(id).unwrap();
            prop_assert_eq!(detail.task.tags, new_task.tags.iter().map(ToString::to_string).collect::<Vec<_>>());
            prop_assert_eq!(detail.task.assigned_to, new_task.assigned_to.as_ref().map(ToString::to_string));
            prop_assert_eq!(&detail.history.last().unwrap()["note"], &note);
            let collapse_whitespace = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
            prop_assert!(collapse_whitespace(&detail.description).starts_with(&collapse_whitespace(&description)), "{:?}", detail.description);
            prop_assert_eq!(file.parse().tasks().len(), old_tasks.len() + 1);
            prop_assert_eq!(&file.parse().get_detail(&added).unwrap().task.title, new_task.title.as_str());
        }
        // Parse the file as tick does: match headings anywhere, then parse each fenced block as strict YAML.
        let text = sandbox.read("TICK.md");
        prop_assert!(!text.contains("### TASK-009"));
        for fence in text.split("\n```yaml\n").skip(1) {
            let yaml: serde_yaml::Value = serde_yaml::from_str(fence.split("\n```").next().unwrap()).unwrap();
            prop_assert!(yaml["history"].is_sequence());
        }
    }

    #[test]
    fn edit_fails_or_preserves_other_tasks_when_file_is_mutated(
        initial_text in prop::sample::select(&[NATIVE, LOOKALIKE, PROSE][..]),
        mutations in prop::collection::vec((any::<prop::sample::Index>(), 0..30usize, generate_syntax_text()), 1..5),
    ) {
        let mut text = initial_text.to_owned();
        for (index, length, replacement) in mutations {
            let from = text.floor_char_boundary(index.index(text.len()));
            text.replace_range(from..text.floor_char_boundary(from + length), &replacement);
        }
        let sandbox = create_in_tree_sandbox();
        sandbox.write("TICK.md", &text);
        let project = Project::from_root(&sandbox.path);
        let read = || TaskFile::read(&project).unwrap().unwrap();
        let summarize = |file: &TaskFile| -> Vec<_> {
            let details = file.parse().select_details(&TaskFilter::default());
            details.into_iter().map(|detail| (detail.task.id, detail.task.tags, detail.task.priority)).collect()
        };
        let file = read();
        let old_tasks = summarize(&file);
        prop_assert!(file.parse().list_diagnostics().iter().all(|diagnostic| diagnostic.line.unwrap() <= text.lines().count()));
        let editor = create_editor(&project);
        for (id, ..) in &old_tasks {
            if let Ok(claimed) = editor.claim_task(id) {
                prop_assert_eq!(claimed.task.claimed_by.as_deref(), Some("@bot"), "{}", sandbox.read("TICK.md"));
            }
            if let Ok(done) = editor.complete_task(id) {
                prop_assert_eq!(done.task.status, TaskStatus::Done, "{}", sandbox.read("TICK.md"));
            }
        }
        let registered = editor.register_agent(&NewAgent::default());
        let added = editor.add_task(&NewTask::from_title("New".parse().unwrap())).ok().map(|added| added.task);
        let mut new_tasks = summarize(&read());
        if let Some(added) = &added {
            prop_assert_eq!(&added.title, "New");
            new_tasks.retain(|(id, ..)| *id != added.id);
        }
        prop_assert_eq!(new_tasks, old_tasks, "{}", sandbox.read("TICK.md"));
        if file.parse().classify_file() == TaskFileKind::NotTasks {
            prop_assert!(registered.is_err() && added.is_none());
            prop_assert_eq!(sandbox.read("TICK.md"), text);
        }
    }
}
