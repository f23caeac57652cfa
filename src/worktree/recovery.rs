//! Crash recovery: finishes or undoes the operations whose journals were abandoned.

use super::WorktreeManager;
use super::journal::{Journal, JournalOperation, RecoveryOutcome};
use super::paths::get_journal_dir;
use crate::error::{Error, Result};
use crate::git::Repo;

impl WorktreeManager {
    /// Returns one result for each interrupted operation. The journal of a failed recovery is kept for the next run.
    pub fn recover_operations(&self) -> Vec<Result<RecoveryOutcome>> {
        let mut results = Vec::new();
        for code_repo in &self.repos {
            let journal_dir = get_journal_dir(&code_repo.repo);
            let abandoned_journals = journal_dir
                .list_entries()
                .unwrap_or_default()
                .into_iter()
                .filter(|(name, kind)| kind.is_file() && name.ends_with(".json"))
                .filter_map(|(name, _)| Journal::lock_abandoned_journal(journal_dir.path().join(name)));
            for (journal, operation) in abandoned_journals {
                let result = self.recover_operation(&code_repo.repo, journal, &operation);
                results.push(result.map_err(|error| error.with_context("cannot recover an interrupted operation")));
            }
            // A failure only leaves reproducible files in the trash, which `doctor` reports.
            let _ = self.resume_deletions(&code_repo.repo);
        }
        results
    }

    fn recover_operation(
        &self,
        repo: &Repo,
        journal: Journal,
        operation: &JournalOperation,
    ) -> Result<RecoveryOutcome> {
        if !operation.is_valid() {
            let path = journal.path().display();
            return Err(Error::refused(format!("the journal {path} has an invalid path, ref name or format version"))
                .with_hint("delete that file"));
        }
        let outcome = match operation {
            JournalOperation::Create(creation) => self.recover_creation(repo, creation)?,
            JournalOperation::Land(update) => update.recover(repo)?,
            JournalOperation::Remove(entry) => self.recover_removal(repo, entry)?,
            JournalOperation::Restore(restoration) => self.recover_restoration(repo, restoration)?,
        };
        journal.close().map(|()| outcome)
    }
}
