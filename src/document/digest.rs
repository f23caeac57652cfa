//! Short content digests, which are stable across releases.

use sha2::{Digest, Sha256};

/// The first `digit_count` of the 64 hex digits of the SHA-256 of `bytes`. `digit_count` must be even.
pub fn compute_hex_digest(bytes: impl AsRef<[u8]>, digit_count: usize) -> String {
    Sha256::digest(bytes).iter().take(digit_count / 2).map(|byte| format!("{byte:02x}")).collect()
}
