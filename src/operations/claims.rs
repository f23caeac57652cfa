//! Acquires claims, and repairs the git hooks that enforce them.

use crate::bus::{Bus, ClaimRequest, Lease};
use crate::error::Result;
use crate::git_hooks::{self, HookChanges};
use crate::workspace::Environment;

pub struct ClaimResult {
    pub lease: Lease,
    /// A failed repair does not fail the claim.
    pub hook_repair: Result<HookChanges>,
}

pub fn acquire_claims(environment: &Environment, bus: &Bus, request: &ClaimRequest) -> Result<ClaimResult> {
    Ok(ClaimResult { lease: bus.acquire_claims(request)?, hook_repair: repair_hooks(environment) })
}

/// Changes nothing outside a repository.
pub fn repair_hooks(environment: &Environment) -> Result<HookChanges> {
    environment.repo.as_ref().map_or_else(|| Ok(HookChanges::default()), git_hooks::repair_hooks)
}
