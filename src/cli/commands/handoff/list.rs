use clap::Args;

use crate::cli::arguments::{FormatArgs, NamedWorkstreamArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::table::{Cell, Table};
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::handoff::{self, HandoffSummary};

/// List handoffs, newest first
///
/// Lists the handoffs of the selected or bound workstream, else those of every workstream in the project. The status is
/// `open` until the reply exists, then the status that the reply reports, or `replied` if it reports none. Replies are
/// not validated; `handoff accept` does that. An unreadable handoff is reported in a warning and skipped.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct ListArgs {
    /// List the handoffs of every workstream in the project
    #[arg(long, conflicts_with_all = ["name", "workstream", "thread_id"])]
    all: bool,
    #[command(flatten)]
    workstream: NamedWorkstreamArgs,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[("Show which specialists have replied", "git internos handoff list auth")],
    exit_codes: &[(4, "There is no such workstream."), (5, "Several workstreams match.")],
    files: &[("workstreams/NAME/handoffs/ID.yml", "See git-internos-handoff(5).")],
    ..HelpSections::EMPTY
};

impl RunCommand for ListArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let workstream_args = self.workstream.into_workstream_args();
        let environment = workstream_args.project.load_environment_with_state(context)?;
        let selector = workstream_args.to_selector();
        let workstream = match (&selector.workstream, &selector.thread_id) {
            _ if self.all => None,
            (None, None) => environment.find_bound_workstream()?,
            _ => Some(environment.resolve_workstream(&selector)?),
        };
        let scope = workstream.as_ref().map_or_default(|workstream| format!(" in {}", workstream.name));
        let workstreams = match workstream {
            Some(workstream) => vec![workstream],
            None => environment.get_project()?.list_workstreams()?,
        };
        let listing = handoff::list_handoffs(&workstreams, context.get_local_time().time_zone());
        listing.read_errors.iter().for_each(|error| context.ui.print_error_as_warning(error));
        let empty_message = format!("No handoffs{scope}. `git internos handoff create` creates one.");
        context.ui.print_list(self.format.get_or_text(), &listing.handoffs, &empty_message, build_table)?;
        Ok(ExitStatus::SUCCESS)
    }
}

fn build_table(handoffs: &[HandoffSummary]) -> Table {
    let mut table = Table::new(&["ID", "WORKSTREAM", "CREATED", "STATUS", "ROLE", "OBJECTIVE"]);
    for handoff in handoffs {
        let cells = [
            Some(handoff.id.as_str()),
            Some(handoff.workstream.as_str()),
            Some(&handoff.creation_date),
            handoff.status.or(Some(if handoff.has_reply { "replied" } else { "open" })),
            handoff.role.as_deref(),
            handoff.objective.as_deref().and_then(|objective| objective.lines().next()),
        ];
        table.add_row(cells.map(Cell::from_optional));
    }
    table
}
