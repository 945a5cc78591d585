//! Carrying on after a process has failed: the calls of ULFM.
//!
//! Revocations and decisions spread alike. Their origin tells every member, and each member that has heard
//! remembers from whom. Only if that one then fails does the member pass the news on, so the usual cost is
//! one message for each member.
//!
//! | Module | Job |
//! |---|---|
//! | `failures` | Which members have failed, and what that means for wildcard receives |
//! | `revocation` | Which communicators are revoked |
//! | `agreement` | One decision among the survivors |
//! | `service` | [`Recovery`]: passing on revocations and decisions when their origin fails |
//! | `deciding` | The calls that revoke, agree and shrink |

mod agreement;
mod deciding;
mod failures;
mod revocation;
mod service;

pub(crate) use failures::{has_ended, interruption, still_pending};
pub(crate) use revocation::{is_revoked, revoked};
pub(crate) use service::{Recovery, State};
