//! The hardware limit: the same round trips with an echo server.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Result;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use crate::connection::{Connection, push_frame};
use crate::rates::{Operation, measure_rate};

/// The echo payload, about the size of a `stat` request or response.
const PAYLOAD: [u8; 128] = [0; 128];

struct RoundTrip(Vec<u8>);

impl Operation<Connection> for RoundTrip {
    async fn run_once(&self, connection: &mut Connection) -> Result<bool> {
        connection.output.write_all(&self.0).await?;
        connection.input.read_frame().await.map(|_| true)
    }
}

pub async fn measure_round_trips(clients: usize, duration: Duration) -> Result<()> {
    let server =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build()?;
    let listener = server.spawn(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).await??;
    let address = listener.local_addr()?;
    server.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(echo_stream(stream));
        }
    });

    let mut connections = Vec::new();
    for _ in 0..clients {
        connections.push(Connection::new(TcpStream::connect(address).await?)?);
    }
    let result = measure_rate(&mut connections, RoundTrip(build_frame()), duration).await;
    server.shutdown_background();
    println!("{:.0}", result?);
    Ok(())
}

fn build_frame() -> Vec<u8> {
    let mut frame = Vec::new();
    push_frame(&mut frame, |frame| frame.extend(PAYLOAD));
    frame
}

async fn echo_stream(stream: TcpStream) -> Result<()> {
    let (mut connection, frame) = (Connection::new(stream)?, build_frame());
    loop {
        connection.input.read_frame().await?;
        connection.output.write_all(&frame).await?;
    }
}
