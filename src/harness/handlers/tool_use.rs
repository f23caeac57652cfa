//! The two hooks that run on every tool call. When there is nothing to do, they spawn no process and write nothing.

use std::path::PathBuf;

use super::{HookContext, ReplyWriter};
use crate::bus::{BlockedPaths, Bus, canonicalize_claim_path};
use crate::error::Result;
use crate::git::{self, RepoPaths};
use crate::operations::agent_hooks::{CLAIM_ON_EDIT, format_error_with_hints};
use crate::workspace::Environment;

/// The edited files of one checkout, as canonical paths.
struct CheckoutEdits {
    /// The checkout's environment, or `None` if the checkout contains the agent's working directory.
    other_environment: Option<Environment>,
    checkout: RepoPaths,
    paths: Vec<PathBuf>,
}

impl HookContext<'_> {
    /// Returns the reason to deny the edit, if another agent's claim covers one of `paths`.
    pub fn handle_before_edit(&self, paths: &[PathBuf]) -> Result<Option<String>> {
        let edits = self.group_by_checkout(paths)?;
        let mut conflict = self.find_first_conflict(&edits, |environment, bus, paths| {
            let repo = environment.get_repo()?;
            bus.find_blocked_paths(paths.iter().filter_map(|path| repo.to_relative_path(path)).map(git::as_bytes))
        });
        // Claim only after the check, so that a denied edit acquires no claim.
        if conflict.is_none() {
            conflict = self.find_first_conflict(&edits, |environment, bus, paths| {
                if !environment.load_settings()?.get_bool(&CLAIM_ON_EDIT)? {
                    return Ok(None);
                }
                paths.iter().find_map(|path| bus.renew_claim(path).transpose()).transpose()
            });
        }
        Ok(conflict
            .map(|conflict| format!("git internos refuses this edit: {}", format_error_with_hints(&conflict.error))))
    }

    /// Renews the claims on `edited_paths`. Sends the recall if it is due, and otherwise any changed focus and unread
    /// mail.
    pub fn handle_after_tool(&self, edited_paths: &[PathBuf], write_reply: ReplyWriter) -> Result<()> {
        self.record_warning(edited_paths.iter().try_for_each(|path| self.bus.extend_claims(path)));
        self.record_warning(self.bus.record_heartbeat());
        let previous_state = self.read_state();
        let mut state = previous_state.clone();
        if state.recall_due {
            // Defer mail to the next call, since the recall and the mail together might exceed the output limit.
            write_reply(&self.build_start_message(&mut state))?;
        } else {
            self.send_with_mail(
                &self.record_warning(self.poll_focus(&mut state)).flatten().unwrap_or_default(),
                write_reply,
            )?;
        }
        if state == previous_state { Ok(()) } else { self.write_state(&state) }
    }

    /// Returns the first conflict that `check` finds in `edits`. An error in one checkout is recorded as a warning, and
    /// the other checkouts are still checked.
    fn find_first_conflict(
        &self,
        edits: &[CheckoutEdits],
        check: impl Fn(&Environment, &Bus, &[PathBuf]) -> Result<Option<BlockedPaths>>,
    ) -> Option<BlockedPaths> {
        edits.iter().find_map(|edit| {
            self.record_warning(match &edit.other_environment {
                None => check(self.environment, &self.bus, &edit.paths),
                Some(environment) => {
                    Bus::new(environment, self.identity.clone()).and_then(|bus| check(environment, &bus, &edit.paths))
                }
            })?
        })
    }

    fn group_by_checkout(&self, paths: &[PathBuf]) -> Result<Vec<CheckoutEdits>> {
        let mut edits: Vec<CheckoutEdits> = Vec::new();
        for path in paths {
            let path = canonicalize_claim_path(&self.environment.cwd.join(path));
            let Some(checkout) = RepoPaths::discover(&path)?.filter(|repo| repo.work_dir.is_some()) else { continue };
            if let Some(group) = edits.iter_mut().find(|group| group.checkout == checkout) {
                group.paths.push(path);
                continue;
            }
            let other_root =
                checkout.work_dir.as_deref().filter(|_| self.environment.repo.as_deref() != Some(&checkout));
            edits.push(CheckoutEdits {
                other_environment: other_root.map(Environment::from_dir).transpose()?,
                checkout,
                paths: vec![path],
            });
        }
        Ok(edits)
    }
}
