//! The one test suite that every module passes. It needs the cargo feature `conformance`.
//!
//! [`conformance_suite!`](crate::conformance_suite) expands to one `#[test]` for each case. Its
//! argument is a [`Fixture`], evaluated anew by each test:
//!
//! ```text
//! halyard_btl::conformance_suite!(Fixture::new(|directory| Carrier::new(directory).unwrap()));
//! ```
//!
//! A module's own tests can use [`Job`] too.

#[doc(hidden)]
pub mod cases;
mod job;

use std::sync::Arc;

pub use job::{Cards, Events, Job, Message, Node, pattern};

use crate::{Btl, Directory};

type Open = Box<dyn FnMut(Arc<Directory>) -> Box<dyn Btl>>;

/// Opens one module's endpoints in this process, and says which parts of the contract apply to it.
pub struct Fixture {
    open: Open,
    reaches_others: bool,
    connects_lazily: bool,
    checks_keys: bool,
}

impl Fixture {
    /// A fixture that calls `open` once for each rank of one job, in order.
    pub fn new<B: Btl + 'static>(mut open: impl FnMut(Arc<Directory>) -> B + 'static) -> Self {
        Self::boxed(move |directory| Box::new(open(directory)))
    }

    /// Likewise for a module whose type is hidden, such as a plug-in's.
    pub fn boxed(open: impl FnMut(Arc<Directory>) -> Box<dyn Btl> + 'static) -> Self {
        let open: Open = Box::new(open);
        Self { open, reaches_others: true, connects_lazily: true, checks_keys: true }
    }

    /// The module reaches only its own process, and needs no connection for that.
    #[must_use]
    pub fn only_itself(self) -> Self {
        Self { reaches_others: false, ..self.connects_at_once() }
    }

    /// The first operation on an idle endpoint may succeed.
    #[must_use]
    pub fn connects_at_once(self) -> Self {
        Self { connects_lazily: false, ..self }
    }

    /// The module trusts its peers' keys, addresses and lengths.
    #[must_use]
    pub fn checks_no_keys(self) -> Self {
        Self { checks_keys: false, ..self }
    }

    /// A job, and the rank that rank 0 talks to in it.
    fn pair(self) -> (Job, usize) {
        let other = usize::from(self.reaches_others);
        (Job::new(self, other + 1), other)
    }

    /// A job of several ranks, or `None` if the module cannot have one.
    fn several(self, size: usize) -> Option<Job> {
        self.reaches_others.then(|| Job::new(self, size))
    }
}

/// Expands to the whole [conformance suite](crate::conformance) for one [`Fixture`].
#[macro_export]
macro_rules! conformance_suite {
    (@cases $fixture:expr; $($area:ident { $($case:ident)* })*) => {
        $($(
            #[test]
            fn $case() {
                $crate::conformance::cases::$area::$case($fixture);
            }
        )*)*
    };
    ($fixture:expr) => {
        $crate::conformance_suite! { @cases $fixture;
            sends {
                limits_meet_their_minimums
                every_size_arrives_intact_and_in_order
                accepted_sends_arrive_while_the_sender_is_away
                floods_in_both_directions_lose_nothing
                many_senders_each_keep_their_order
                a_sender_need_not_have_been_added
                flushed_sends_outlive_their_sender
            }
            endpoints {
                every_operation_starts_the_connection
                everyone_may_connect_to_everyone_at_once
                a_goodbye_follows_the_last_message_and_is_no_loss
                both_sides_may_say_goodbye_at_once
                a_loss_is_reported_once_and_last
                a_loss_leaves_other_peers_alone
                a_peer_that_does_not_poll_stays_alive
            }
            one_sided {
                puts_and_gets_move_exactly_their_bytes
                many_transfers_may_cross_each_other
                rewritten_buffers_arrive_fresh
                atomics_are_atomic
                unattended_regions_need_no_polling_by_their_owner
                missing_abilities_answer_failed
                accesses_outside_a_grant_fail_and_touch_nothing
            }
            sleep {
                a_connection_and_a_message_end_a_sleep
                room_for_a_refused_send_ends_a_sleep
                a_completion_ends_a_sleep
            }
        }
    };
}
