//! Input that exceeds the documented limits, and clones that reference paths outside their project.

mod clones;
mod damaged;
mod sizes;

use crate::sandbox::{TestEnvironment, create_in_tree_repo};

const STATUS: &str = "workstreams/w/STATUS.md";
const MEMORY: &str = "workstreams/w/MEMORY.md";
const BRIEF: &str = "workstreams/w/BRIEF.md";
const MANIFEST: &str = "workstreams/w/handoffs/h.yml";
const THREAD: &str = ".work/20270101-000000-t/thread.md";

/// Creates a project with the workstream `w`, its handoff `h` and the thread `t`.
fn create_project() -> TestEnvironment {
    let repo = create_in_tree_repo();
    repo.write("PROJECT.md", "# Project\n");
    repo.write(BRIEF, "# BRIEF\n\nthread_id: slack:C1\n");
    repo.write(STATUS, "# STATUS\n\nPhase: build\n");
    repo.write(THREAD, "# Thread: t\n");
    repo.run_internos("handoff create --workstream w --id h --objective o --success s").assert_success();
    repo
}
