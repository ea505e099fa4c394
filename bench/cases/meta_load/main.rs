//! A load generator for a namenode, ours or Apache's. It runs on one thread, to leave the other
//! cores to the server.

mod connection;
mod floor;
mod image;
mod population;
mod rates;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use connection::Connection;
use mini_dfs_protocol::messages::GetFileInfoRequest;

const POLL_INTERVAL: Duration = Duration::from_millis(2);
const START_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Parser)]
enum Command {
    /// Repeats each kind of call for MILLISECONDS, and prints its name and its rate
    Rates { namenode: SocketAddr, clients: usize, milliseconds: u64, seed: u64 },
    /// Prints the rate of round trips to a server that does no work
    Floor { clients: usize, milliseconds: u64 },
    /// Creates a file of one block for each line of PATHS, on simulated datanodes
    Fill {
        namenode: SocketAddr,
        paths: PathBuf,
        /// The output file for the datanodes' replica list
        replicas: PathBuf,
    },
    /// Like `fill`, but writes the image of a stopped namenode directly
    Image { dir: PathBuf, paths: PathBuf, replicas: PathBuf },
    /// Registers a simulated datanode again, with no replicas
    Wipe { namenode: SocketAddr },
    /// Waits until a starting namenode reports that PATH exists
    Await {
        namenode: SocketAddr,
        path: String,
        /// A replica list to send as block reports before waiting
        replicas: Option<PathBuf>,
    },
    /// Stats the root until stdin ends, and prints the longest latency in seconds
    Watch { namenode: SocketAddr },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Rates { namenode, clients, milliseconds, seed } => {
            rates::measure_call_rates(namenode, clients, Duration::from_millis(milliseconds), seed)
                .await
        }
        Command::Floor { clients, milliseconds } => {
            floor::measure_round_trips(clients, Duration::from_millis(milliseconds)).await
        }
        Command::Fill { namenode, paths, replicas } => {
            population::create_files(namenode, &paths, &replicas).await
        }
        Command::Image { dir, paths, replicas } => image::write(&dir, &paths, &replicas),
        Command::Wipe { namenode } => population::wipe_datanode(namenode).await,
        Command::Await { namenode, path, replicas } => {
            if let Some(replicas) = replicas {
                retry_until_ok(async || Connection::for_client(namenode).await).await?;
                population::resend_block_reports(namenode, &replicas).await?;
            }
            retry_until_ok(async || {
                stat_path(&mut Connection::for_client(namenode).await?, &path).await
            })
            .await
        }
        Command::Watch { namenode } => measure_stall(namenode).await,
    }
}

async fn stat_path(connection: &mut Connection, path: &str) -> Result<()> {
    let response = connection.call(&GetFileInfoRequest { src: path.to_owned() }).await?;
    ensure!(response.status.is_some(), "getFileInfo returned no status for {path}");
    Ok(())
}

async fn retry_until_ok<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt().await {
            Err(_) if started.elapsed() < START_TIMEOUT => tokio::time::sleep(POLL_INTERVAL).await,
            result => return result,
        }
    }
}

async fn measure_stall(namenode: SocketAddr) -> Result<()> {
    let mut connection = Connection::for_client(namenode).await?;
    let stdin = std::thread::spawn(|| std::io::read_to_string(std::io::stdin()));
    let mut max_latency = Duration::ZERO;
    println!("watching");
    while !stdin.is_finished() {
        let started = Instant::now();
        stat_path(&mut connection, "/").await?;
        max_latency = max_latency.max(started.elapsed());
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    println!("{}", max_latency.as_secs_f64());
    Ok(())
}
