//! Slow, idle and greedy clients.

use std::{fs, io::Write, net::TcpStream, time::Duration};

use serde_json::{Value, json};

use super::{assert_patches, connect, head, read_to_end, review};
use crate::support::*;

fn send(server: &Server, text: &str) -> Tls {
    let mut tls = connect(server);
    tls.write_all(text.as_bytes()).unwrap();
    tls
}

fn half_a_request() -> String {
    head(1000, "close") + "{"
}

#[test]
fn clients_that_stall_are_disconnected_and_hold_up_no_other() {
    let server = Server::standalone(&[]);
    let silent = TcpStream::connect(server.address()).unwrap();
    silent.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let half_a_head = send(&server, "POST /mutate HTTP/1.1\r\n");
    let half_a_body = send(&server, &half_a_request());
    assert_patches(&server, &review(json!({})));
    assert_eq!((read_to_end(silent), read_to_end(half_a_head)), (String::new(), String::new()));
    assert!(read_to_end(half_a_body).starts_with("HTTP/1.1 408"));
    assert_patches(&server, &review(json!({})));
}

#[test]
fn a_client_that_hangs_up_in_mid_request_is_counted() {
    let server = Server::standalone(&[]);
    drop(send(&server, &half_a_request()));
    until("the count", || server.metric("refused_requests_total", "truncated") == 1.0);
}

fn charts_memory_limit_mib() -> f64 {
    let values = fs::read_to_string(repository("manifests/chart/values.yaml")).unwrap();
    let values: Value = serde_saphyr::from_str(&values).unwrap();
    values["resources"]["limits"]["memory"].as_str().unwrap().strip_suffix("Mi").unwrap().parse().unwrap()
}

#[test]
fn idle_and_greedy_clients_leave_it_serving_within_the_charts_memory_limit() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let server = Server::standalone(&[]);
    let good = review(json!({})).to_string();
    let _idle: Vec<_> = (0..1000).map(|_| send(&server, &(head(good.len(), "keep-alive") + &good))).collect();
    assert_patches(&server, &review(json!({})));

    // Together these are more than the limit.
    let almost_all = head(37 << 20, "close") + &" ".repeat((37 << 20) - 1);
    std::thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| {
                let mut tls = connect(&server);
                tls.write_all(almost_all.as_bytes()).ok();
                read_to_end(tls)
            });
        }
    });
    let many_labels: serde_json::Map<_, _> = (0..120_000).map(|i| (format!("k{i}"), "".into())).collect();
    assert_patches(&server, &review(labels(many_labels.into())));
    assert_patches(&server, &review(json!({})));
    let peak = server.memory_mib("VmHWM");
    assert!(peak < charts_memory_limit_mib(), "{peak:.0} MiB");
}
