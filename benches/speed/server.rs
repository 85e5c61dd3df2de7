//! A scripted airline agent, as cheap as it can be: it looks for a few bytes in each request and parses nothing.
//!
//! Of its first 11 steps, four are calls: the user, a reservation, a search for flights, and a write.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use regex::bytes::Regex;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};

const REPLY: &str = "Thank you for waiting. I have looked at your reservation and at the flights for that day, and I am \
afraid that I cannot make this change for you under our rules. Your booking stays exactly as it was before.";

#[derive(Default)]
struct Counts {
    first: OnceLock<Instant>,
    requests: AtomicUsize,
    in_flight: AtomicUsize,
    most_in_flight: AtomicUsize,
}

pub struct Server {
    pub model: String,
    counts: Arc<Counts>,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    pub fn start(delay: Duration) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(async {
            let socket = TcpSocket::new_v4().unwrap();
            socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
            socket.listen(16_384).unwrap()
        });
        let (model, counts) = (format!("bench@http://{}/v1", listener.local_addr().unwrap()), Arc::<Counts>::default());
        let shared = counts.clone();
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, delay, shared.clone()));
            }
        });
        Self { model, counts, _runtime: runtime }
    }

    /// When the first request that is part of a conversation came. It waits for one.
    pub fn first_request(&self) -> Instant {
        *self.counts.first.wait()
    }

    pub fn requests(&self) -> usize {
        self.counts.requests.load(Relaxed)
    }

    pub fn most_in_flight(&self) -> usize {
        self.counts.most_in_flight.load(Relaxed)
    }
}

async fn serve(stream: TcpStream, delay: Duration, counts: Arc<Counts>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut stream = BufReader::with_capacity(512, stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).await.ok().filter(|length| *length > 0)?;
        }
        let mut request = vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
        stream.read_exact(&mut request).await.ok()?;
        let (body, is_opening_check) = (answer(&request), request.len() < 500);
        drop(request);
        if !is_opening_check {
            counts.first.get_or_init(Instant::now);
            counts.requests.fetch_add(1, Relaxed);
            counts.most_in_flight.fetch_max(counts.in_flight.fetch_add(1, Relaxed) + 1, Relaxed);
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            counts.in_flight.fetch_sub(1, Relaxed);
        }
        let response = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(response.as_bytes()).await.ok()?;
    }
}

fn answer(request: &[u8]) -> String {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r#""role":"assistant""#,
            r"\\nuser: ([a-z_0-9]+)",
            r#"\\"reservations\\":\[\\"([A-Z0-9]+)"#,
            r"((?:credit|gift)_card_[0-9]{7}[0-9_]*)\\",
        ]
        .map(|pattern| Regex::new(pattern).unwrap())
    });
    let [steps, user, reservation, card] = &*PATTERNS;
    let find = |pattern: &Regex| pattern.captures(request).map(|found| String::from_utf8_lossy(&found[1]).into_owned());
    let step = steps.find_iter(request).count();
    let call = match step {
        0 => Some(("get_user_details", json!({ "user_id": find(user) }))),
        2 => Some(("get_reservation_details", json!({ "reservation_id": find(reservation) }))),
        4 => Some(("search_direct_flight", json!({ "origin": "JFK", "destination": "SEA", "date": "2024-05-20" }))),
        8 => Some((
            "update_reservation_baggages",
            json!({ "reservation_id": find(reservation), "total_baggages": 9, "nonfree_baggages": 0, "payment_id": find(card) }),
        )),
        _ => None,
    };
    let message = match call {
        Some((name, args)) => {
            json!({ "role": "assistant", "tool_calls": [{ "id": format!("c{step}"), "function": { "name": name, "arguments": args.to_string() } }] })
        }
        None => json!({ "role": "assistant", "content": REPLY }),
    };
    json!({ "model": "bench", "choices": [{ "message": message, "finish_reason": "stop" }], "usage": { "prompt_tokens": 3000, "completion_tokens": 50 } }).to_string()
}
