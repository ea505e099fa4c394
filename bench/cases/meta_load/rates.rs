//! Calls per second, for clients that each have a connection, a directory and one call in flight.

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mini_dfs_protocol::Message;
use mini_dfs_protocol::messages::{
    CompleteRequest, DeleteRequest, GetContentSummaryRequest, GetListingRequest,
    GetListingResponse, MkdirsRequest, Permission, RenameRequest,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::task::LocalSet;

use crate::connection::Connection;
use crate::population::create_request;

const ROOT_PATH: &str = "/load";
const LISTED_PATH: &str = "/load/listed";
const LISTED_FILES: usize = 100;

/// An operation that a client of type `C` repeats.
pub trait Operation<C> {
    /// Runs the operation, and returns whether it can run again.
    async fn run_once(&self, client: &mut C) -> Result<bool>;
}

/// Returns the rate at which `clients` repeat `work`, until `duration` ends or one cannot repeat.
pub async fn measure_rate<C: 'static>(
    clients: &mut Vec<C>,
    work: impl Operation<C> + 'static,
    duration: Duration,
) -> Result<f64> {
    let (tasks, work, started) = (LocalSet::new(), Rc::new(work), Instant::now());
    let end = Rc::new(std::cell::Cell::new(started + duration));
    let spawn_client = |mut client| {
        let (work, end) = (work.clone(), end.clone());
        tasks.spawn_local(async move {
            let mut count = 0_u32;
            while Instant::now() < end.get() {
                count += 1;
                if !work.run_once(&mut client).await? {
                    end.set(started);
                }
            }
            anyhow::Ok((client, count))
        })
    };
    let running: Vec<_> = clients.drain(..).map(spawn_client).collect();
    let mut total = 0;
    for task in running {
        let (client, count) = tasks.run_until(task).await??;
        clients.push(client);
        total += count;
    }
    Ok(f64::from(total) / started.elapsed().as_secs_f64())
}

struct Client {
    connection: Connection,
    name: String,
    rng: Xoshiro256PlusPlus,
    files: Vec<String>,
    directory_count: u64,
}

enum Call {
    Mkdirs,
    /// Creates an empty file, and closes it with a second call.
    Create,
    Stat,
    /// Holds the expected encoded response, because decoding it takes as long as serving it.
    List(Vec<u8>),
    Rename,
    Delete,
}

impl Operation<Client> for Call {
    async fn run_once(&self, client: &mut Client) -> Result<bool> {
        match self {
            Self::Mkdirs => {
                let path = client.generate_path();
                mkdirs(&mut client.connection, path).await?;
                client.directory_count += 1;
            }
            Self::Create => {
                let path = client.generate_path();
                client.create(path.clone()).await?;
                client.files.push(path);
            }
            Self::Stat => {
                let index = client.choose_file_index();
                crate::stat_path(&mut client.connection, &client.files[index]).await?;
            }
            Self::List(expected) => {
                let response = client.connection.call_undecoded(&build_listing_request()).await?;
                ensure!(
                    response == expected,
                    "the listing of {LISTED_PATH} differs from the initial response"
                );
            }
            Self::Rename => {
                let (index, dst) = (client.choose_file_index(), client.generate_path());
                let src = std::mem::replace(&mut client.files[index], dst.clone());
                ensure!(client.connection.call(&RenameRequest { src, dst }).await?.result);
            }
            Self::Delete => {
                let src = client.files.pop().context("the create phase left no file to delete")?;
                let request = DeleteRequest { src, recursive: false };
                ensure!(client.connection.call(&request).await?.result);
                return Ok(!client.files.is_empty());
            }
        }
        Ok(true)
    }
}

impl Client {
    fn generate_path(&mut self) -> String {
        format!("{ROOT_PATH}/{}/{:016x}", self.name, self.rng.random::<u64>())
    }

    fn choose_file_index(&mut self) -> usize {
        self.rng.random_range(..self.files.len())
    }

    async fn create(&mut self, src: String) -> Result<()> {
        let request = create_request(src, &self.name);
        let file_id =
            self.connection.call(&request).await?.status.and_then(|status| status.file_id);
        let (src, client_name) = (request.src, request.client_name);
        let request = CompleteRequest { src, client_name, last: None, file_id };
        ensure!(self.connection.call(&request).await?.result);
        Ok(())
    }
}

async fn mkdirs(connection: &mut Connection, src: String) -> Result<()> {
    let masked = Permission { mode: 0o755 };
    let request = MkdirsRequest { src, masked, create_parent: true, unmasked: None };
    ensure!(connection.call(&request).await?.result);
    Ok(())
}

fn build_listing_request() -> GetListingRequest {
    GetListingRequest { src: LISTED_PATH.to_owned(), ..GetListingRequest::default() }
}

/// Fills the directory that all clients list, and returns its encoded listing.
async fn prepare_listing(client: &mut Client) -> Result<Vec<u8>> {
    for number in 0..LISTED_FILES {
        client.create(format!("{LISTED_PATH}/part-r-{number:05}")).await?;
    }
    let response = client.connection.call_undecoded(&build_listing_request()).await?;
    let listing = GetListingResponse::decode_length_delimited(response)?.listing;
    ensure!(listing.is_some_and(|listing| listing.entries.len() == LISTED_FILES));
    Ok(response.to_vec())
}

/// Checks that the namenode's file and directory counts match the clients', and deletes them all.
async fn check_and_clear(clients: &mut [Client]) -> Result<()> {
    let files = LISTED_FILES + clients.iter().map(|client| client.files.len()).sum::<usize>();
    let directories = 2 + clients.iter().map(|client| 1 + client.directory_count).sum::<u64>();
    let connection = &mut clients[0].connection;
    let summary =
        connection.call(&GetContentSummaryRequest { path: ROOT_PATH.into() }).await?.summary;
    ensure!((summary.file_count, summary.directory_count) == (files as u64, directories));
    ensure!(
        connection.call(&DeleteRequest { src: ROOT_PATH.into(), recursive: true }).await?.result
    );
    Ok(())
}

pub async fn measure_call_rates(
    namenode: SocketAddr,
    count: usize,
    duration: Duration,
    seed: u64,
) -> Result<()> {
    let (mut clients, mut seeds) = (Vec::new(), Xoshiro256PlusPlus::seed_from_u64(seed));
    for number in 0..count {
        let mut connection = Connection::for_client(namenode).await?;
        let (name, rng) = (format!("client-{number}"), Xoshiro256PlusPlus::from_rng(&mut seeds));
        mkdirs(&mut connection, format!("{ROOT_PATH}/{name}")).await?;
        clients.push(Client { connection, name, rng, files: Vec::new(), directory_count: 0 });
    }
    let listing = prepare_listing(&mut clients[0]).await?;
    for (name, call) in [
        ("mkdirs", Call::Mkdirs),
        ("create", Call::Create),
        ("stat", Call::Stat),
        ("list", Call::List(listing)),
        ("rename", Call::Rename),
        ("delete", Call::Delete),
    ] {
        println!("{name} {:.0}", measure_rate(&mut clients, call, duration).await.context(name)?);
    }
    check_and_clear(&mut clients).await
}
