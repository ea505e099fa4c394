//! Keeps a worker thread polling between the calls of a low-latency client: see [`BusyPoll`].

use std::convert::Infallible;

use mini_dfs_net::BusyPoll;
use tokio::task::yield_now;

use super::shared::{SharedNamesystem, Stopped};

pub async fn poll_between_calls(shared: &SharedNamesystem) -> Result<Infallible, Stopped> {
    let mut busy_poll = BusyPoll::default();
    loop {
        shared.call_received.notified().await;
        let call_count = shared.client_calls();
        // The wait for the next call starts when this call's response can be sent.
        shared.wait_until_durable(shared.get_version()?).await?;
        let Some(spin) = busy_poll.try_begin_spin() else { continue };
        // After each yield the runtime polls its sockets instead of sleeping.
        yield_now().await;
        while shared.client_calls() == call_count && spin.should_continue() {
            yield_now().await;
        }
    }
}
