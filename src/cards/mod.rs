//! Cards, which are a user's work items, and sessions, each of which executes a card in one repository.
//!
//! Writers acquire locks in this order: the root, `cards/`, `sessions/`. Readers acquire none, since files are replaced
//! by rename.

mod advance;
mod archive;
mod card;
mod card_edit;
mod checklist;
mod focus;
mod lookup;
mod names;
mod session;
mod store;

pub use advance::AdvanceResult;
pub use archive::ArchiveMode;
pub use card::{Card, CardSummary, CardTask};
pub use card_edit::{CardUpdate, NewCardRequest};
pub use focus::SessionProgress;
pub use lookup::SessionRecall;
pub use names::{CardId, CardRef, CardStatus, RepoName};
pub use session::{NewSessionRequest, Session};
pub use store::{CardStore, WORK_DIR};
