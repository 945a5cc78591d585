//! The endpoint state machine that every module consults before every operation.
//!
//! ```text
//!      first operation            the connection stands            either side says goodbye
//! Idle ───────────────> Connecting ────────────────────> Connected ───────────────────────> Closing
//!   │                       │                                │                                 │
//!   └───────────────────────┴──────── the peer is lost ──────┴─────────────────────────────────┴──> Failed
//! ```
//!
//! A state may be skipped. An operation goes ahead when connected, is retried before that, and fails after it.

/// Where the connection to one peer stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EndpointState {
    /// Not used yet.
    #[default]
    Idle,
    /// A connection is on its way.
    Connecting,
    /// Operations may start.
    Connected,
    /// One side said goodbye: accepted operations drain, and new ones fail.
    Closing,
    /// The peer is lost for good.
    Failed,
}

/// What an operation must do, given its endpoint's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Gate {
    /// Go ahead.
    Open,
    /// Start the connection, then answer retry.
    Connect,
    /// Answer retry.
    Wait,
    /// Answer failed.
    Shut,
}

/// One peer's state. It only moves forward, so a failed endpoint never revives.
#[derive(Clone, Debug, Default)]
pub struct Endpoint(EndpointState);

impl Endpoint {
    /// The current state.
    #[inline]
    pub fn state(&self) -> EndpointState {
        self.0
    }

    /// Admits one operation. An idle endpoint becomes connecting, so only one caller is told to connect.
    #[inline]
    pub fn gate(&mut self) -> Gate {
        match self.0 {
            EndpointState::Connected => Gate::Open,
            EndpointState::Idle => {
                self.0 = EndpointState::Connecting;
                Gate::Connect
            }
            EndpointState::Connecting => Gate::Wait,
            EndpointState::Closing | EndpointState::Failed => Gate::Shut,
        }
    }

    /// Records that the connection stands, whichever side started it.
    pub fn connected(&mut self) {
        if matches!(self.0, EndpointState::Idle | EndpointState::Connecting) {
            self.0 = EndpointState::Connected;
        }
    }

    /// Records an orderly goodbye from either side.
    pub fn close(&mut self) {
        if self.0 != EndpointState::Failed {
            self.0 = EndpointState::Closing;
        }
    }

    /// Records the peer's loss. True if that is news to report: not a repeat, and not after a goodbye.
    pub fn fail(&mut self) -> bool {
        let news = !matches!(self.0, EndpointState::Closing | EndpointState::Failed);
        self.0 = EndpointState::Failed;
        news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_operation_starts_the_connection() {
        let mut endpoint = Endpoint::default();
        assert_eq!([endpoint.gate(), endpoint.gate()], [Gate::Connect, Gate::Wait]);
        endpoint.connected();
        assert_eq!(endpoint.gate(), Gate::Open);
    }

    #[test]
    fn a_failure_is_reported_once_and_is_final() {
        let mut endpoint = Endpoint::default();
        assert_eq!([endpoint.fail(), endpoint.fail()], [true, false]);
        endpoint.connected();
        endpoint.close();
        assert_eq!((endpoint.state(), endpoint.gate()), (EndpointState::Failed, Gate::Shut));
    }

    #[test]
    fn a_peer_that_said_goodbye_is_not_reported_lost() {
        let mut endpoint = Endpoint::default();
        endpoint.close();
        assert_eq!(endpoint.gate(), Gate::Shut);
        assert!(!endpoint.fail());
    }
}
