use clap::Args;

use crate::bus::BoundedDuration;
use crate::cli::bus_arguments::{
    AgentNameArgs, BusArgs, ENVIRONMENT, EXIT_NAME_REFUSED, EXIT_STORE_UNAVAILABLE, FILES,
};
use crate::cli::help_sections::HelpSections;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::{ErrorKind, Result};
use crate::text::format_count;

/// Block until you have unread mail
///
/// Returns immediately if there is unread mail, and marks none as read. A sender wakes the command through a Unix
/// socket. If sockets are unavailable, it detects new mail by polling, within one second.
#[derive(Args, Debug)]
#[command(after_long_help = NOTES)]
pub struct WaitArgs {
    /// Maximum time to wait, such as 30s or 1h30m; at most 24h
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    timeout: BoundedDuration,
    #[command(flatten)]
    caller: AgentNameArgs,
    #[command(flatten)]
    bus: BusArgs,
}

const NOTES: HelpSections = HelpSections {
    examples: &[("Wait for an answer and read it", "git internos wait --timeout 5m && git internos inbox")],
    exit_codes: &[
        EXIT_STORE_UNAVAILABLE,
        (4, "The timeout expired, or --as looks like a typo of an existing name."),
        EXIT_NAME_REFUSED,
    ],
    files: FILES,
    environment: ENVIRONMENT,
    ..HelpSections::EMPTY
};

impl RunCommand for WaitArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let environment = context.discover_environment()?;
        let (bus, format) = self.bus.open_bus(context, &environment, self.caller.name)?;
        let result = bus.wait_for_mail(self.timeout.0)?;
        context.ui.print_result(format, &result, |result| match result.unread_count {
            0 => "Timed out with no unread mail.".to_owned(),
            unread_count => {
                format!("{}; `git internos inbox` reads them.", format_count(unread_count, "unread message"))
            }
        })?;
        Ok(if result.timed_out { ExitStatus(ErrorKind::NotFound.get_exit_code()) } else { ExitStatus::SUCCESS })
    }
}
