//! Every command through each of its interfaces, in a workspace of typical size and in one ten times as large.

mod scenarios;
mod workspace;

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use self::scenarios::{SCENARIOS, Scenario, ScenarioStep};
use self::workspace::Workspace;
use crate::measure::{Bench, compute_median, format_milliseconds, measure_duration, measure_peak_memory, write_file};

pub fn run_suite(bench: &Bench) {
    let filter = std::env::var("SCENARIO").unwrap_or_default();
    let mut workspaces = [1, 10].map(|scale| Workspace::build(bench, scale));
    println!("| Operation | Scale 1 | × baseline | Scale 10 | × baseline | Memory |\n|---|--:|--:|--:|--:|--:|");
    for scenario in SCENARIOS.iter().filter(|scenario| scenario.name.contains(&filter)) {
        let [typical_rows, large_rows] = workspaces.each_mut().map(|workspace| run_scenario(scenario, workspace));
        for (typical_row, large_row) in typical_rows.into_iter().zip(large_rows) {
            let memory = large_row.megabytes.map(|megabytes| format!("{megabytes:.0} MB")).unwrap_or_default();
            println!(
                "| {} | {} | {} | {memory} |",
                typical_row.label,
                typical_row.format_cells(),
                large_row.format_cells()
            );
        }
    }
    for command in list_untimed_commands() {
        println!("| `{command}` | not timed | | | | |");
    }
}

#[derive(Default)]
struct MeasurementRow {
    label: String,
    command_times: Vec<Duration>,
    baseline_times: Vec<Duration>,
    megabytes: Option<f64>,
}

impl MeasurementRow {
    fn format_cells(&self) -> String {
        let (command_time, baseline) =
            (compute_median(self.command_times.clone()), compute_median(self.baseline_times.clone()));
        format!("{} | {:.1}", format_milliseconds(command_time), command_time.as_secs_f64() / baseline.as_secs_f64())
    }
}

/// Times the steps of `scenario`. Round 0 is the warm-up, and measures memory.
fn run_scenario(scenario: &Scenario, workspace: &mut Workspace) -> Vec<MeasurementRow> {
    let mut rows: Vec<MeasurementRow> = scenario
        .steps
        .iter()
        .filter_map(ScenarioStep::format_label)
        .map(|label| MeasurementRow { label, ..MeasurementRow::default() })
        .collect();
    let dir = workspace.get_dir(scenario.working_dir).to_owned();
    for round in 0..=scenario.round_count {
        let (mut rows, mut setup_output) = (rows.iter_mut(), String::new());
        for step in scenario.steps {
            let expand_placeholders =
                |text: &str| text.replace("{n}", &round.to_string()).replace("{setup_output}", &setup_output);
            let command = match *step {
                ScenarioStep::Setup(script) => {
                    setup_output = workspace.run_shell(&dir, &expand_placeholders(script));
                    continue;
                }
                ScenarioStep::Internos(command_line) => {
                    workspace.build_command(&dir, &format!("git-internos {}", expand_placeholders(command_line)))
                }
                ScenarioStep::Labeled(_, command_line) => {
                    workspace.build_command(&dir, &expand_placeholders(command_line))
                }
                ScenarioStep::AgentHook(event, fields) => {
                    build_agent_hook_command(workspace, &dir, event, &expand_placeholders(fields))
                }
                ScenarioStep::Mcp(tool, arguments) => {
                    let (row, elapsed) =
                        (rows.next().unwrap(), workspace.measure_tool_call(tool, &expand_placeholders(arguments)));
                    record_sample(row, round, elapsed, workspace, &dir);
                    continue;
                }
            };
            let row = rows.next().unwrap();
            if round == 0 {
                row.megabytes =
                    measure_peak_memory(&command, step.reads_stdin().then(|| workspace.get_payload_path()).as_deref());
            } else {
                record_sample(row, round, measure_duration(command), workspace, &dir);
            }
        }
    }
    rows
}

fn record_sample(row: &mut MeasurementRow, round: usize, elapsed: Duration, workspace: &Workspace, dir: &Path) {
    if round > 0 {
        row.command_times.push(elapsed);
        let repo_dir = if dir.join(".git").exists() { dir } else { &workspace.home };
        row.baseline_times.push(measure_duration(workspace.build_command(repo_dir, "git rev-parse HEAD")));
    }
}

fn build_agent_hook_command(workspace: &Workspace, dir: &Path, event: &str, fields: &str) -> Command {
    write_file(
        &workspace.get_payload_path(),
        format!(r#"{{"session_id": "hooked", "cwd": {:?} {fields}}}"#, dir.display().to_string()),
    );
    let mut command = workspace.build_command(dir, &format!("git-internos agent-hook claude {event}"));
    command.stdin(File::open(workspace.get_payload_path()).unwrap());
    command
}

/// Returns the commands that have a man page and no subcommands, and that no entry of `SCENARIOS` runs.
fn list_untimed_commands() -> Vec<String> {
    let pages = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("man")).unwrap();
    let parse_command_name =
        |page: &str| Some(page.strip_prefix("git-internos-")?.strip_suffix(".1")?.replace('-', " "));
    let names: Vec<String> = pages.filter_map(|page| parse_command_name(page.unwrap().file_name().to_str()?)).collect();
    let timed_commands: Vec<String> =
        SCENARIOS.iter().flat_map(|scenario| scenario.steps).filter_map(ScenarioStep::format_command_name).collect();
    let is_prefix_of_any =
        |name: &str, others: &[String]| others.iter().any(|other| other.starts_with(&format!("{name} ")));
    names
        .iter()
        .filter(|name| !is_prefix_of_any(name, &names) && !is_prefix_of_any(name, &timed_commands))
        .cloned()
        .collect()
}
