//! Bus tests with many concurrent processes, some of which are killed.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::*;
use crate::sandbox::create_in_tree_repo;

#[test]
fn exactly_one_of_concurrent_claims_succeeds() {
    // The first round also races to create the store.
    let repo = create_in_tree_repo();
    for round in 0..10 {
        let claim = |id: usize| {
            let spelling =
                ["src/N/x.rs", "./src//N/x.rs", "src/N/", "'src/N/*.rs'"][id % 4].replace('N', &round.to_string());
            run_in_shell(&repo.with_env("CODEX_THREAD_ID", id.to_string()), &format!("claim {spelling}")).exit_code
        };
        let mut codes = thread::scope(|scope| {
            std::array::from_fn::<_, 16, _>(|id| scope.spawn(move || claim(id))).map(|claimer| claimer.join().unwrap())
        });
        codes.sort_unstable();
        assert_eq!((codes[0], &codes[1..]), (0, &[5; 15][..]), "round {round}");
    }
}

#[test]
fn concurrent_messages_are_delivered_once_in_order() {
    assert_ordered_delivery(50);
}

#[test]
#[ignore = "starts over 10,000 processes"]
fn ten_thousand_messages_are_delivered_once_in_order() {
    assert_ordered_delivery(625);
}

fn assert_ordered_delivery(messages_per_sender: usize) {
    let repo = create_in_tree_repo();
    let (reader, is_sending) = (register_agent(&repo, "reader"), AtomicBool::new(true));
    let send_messages = |sender: usize| {
        let test_env = create_session(&repo, &sender.to_string());
        for number in 0..messages_per_sender {
            let mut command = test_env.build_command(BINARY);
            assert!(
                command
                    .args(["send", "reader", &format!("{sender} {number}")])
                    .stdout(Stdio::null())
                    .status()
                    .unwrap()
                    .success()
            );
        }
    };
    let read_messages = || {
        let mut received_messages = Vec::new();
        loop {
            let is_last = !is_sending.load(Ordering::SeqCst);
            let inbox = reader.run(BINARY, ["inbox"]).assert_success().parse_json();
            received_messages.extend(
                collect_field(&inbox["messages"], "id").into_iter().zip(collect_field(&inbox["messages"], "body")),
            );
            assert!(std::fs::metadata(repo.join(format!("{STORE_PATH}-wal"))).unwrap().len() < 8 << 20);
            if is_last && inbox["cleared"] == 0 {
                assert!(received_messages.is_sorted());
                return received_messages;
            }
        }
    };
    let mut received_messages = thread::scope(|scope| {
        let readers = [(); 4].map(|()| scope.spawn(read_messages));
        let send_results = std::array::from_fn::<_, 16, _>(|sender| scope.spawn(move || send_messages(sender)))
            .map(|sender| sender.join());
        is_sending.store(false, Ordering::SeqCst);
        assert!(send_results.iter().all(Result::is_ok));
        readers.map(|reader| reader.join().unwrap()).concat()
    });
    received_messages.sort();
    let mut next_numbers = [0; 16];
    for (_, body) in &received_messages {
        let sender: usize = body.split(' ').next().unwrap().parse().unwrap();
        assert_eq!(*body, format!("{sender} {}", next_numbers[sender]));
        next_numbers[sender] += 1;
    }
    assert_eq!(next_numbers, [messages_per_sender; 16]);
    assert_eq!(count_rows(&repo, "messages"), received_messages.len().min(2000) as i64);
}

#[test]
fn acknowledged_message_count_is_bounded() {
    let agent = register_agent(&create_in_tree_repo(), "a");
    insert_messages(&agent, "a", 3000);
    (0..6).for_each(|_| assert_eq!(run_json(&agent, "inbox --limit 500")["cleared"], 500));
    assert_eq!(count_rows(&agent, "messages"), 2000);
    assert_eq!(read_bodies(&agent, "inbox --replay --limit 1"), ["3000"]);
}

#[test]
fn confirmed_sends_persist_when_senders_are_killed() {
    let agent = register_agent(&create_in_tree_repo(), "a");
    let format_send_command = |number: usize| format!("send a {number} --idempotency-key {number}");
    let (mut random, mut delay) = (fastrand::Rng::with_seed(7), 2000.0_f64);
    let (mut confirmed_sends, mut killed_sends) = (HashSet::new(), Vec::new());
    while killed_sends.len() < 200 {
        let number = confirmed_sends.len() + killed_sends.len();
        let mut sender = spawn_internos(&agent, &format_send_command(number));
        thread::sleep(Duration::from_micros((delay * (0.5 + random.f64())) as u64));
        sender.kill();
        // `delay` adapts to the duration of a send on this machine, so that kills occur close to its commit.
        match sender.wait_for_exit_code() {
            Some(0) => {
                confirmed_sends.insert(number.to_string());
                delay *= 0.8;
            }
            None => {
                killed_sends.push(number);
                delay *= 1.1;
            }
            Some(code) => panic!("a send failed with {code}"),
        }
    }
    let read_stored_bodies = || {
        let database = open_database(&agent);
        let mut bodies = database.prepare("SELECT body FROM messages").unwrap();
        bodies.query_map([], |row| row.get(0)).unwrap().collect::<Result<Vec<String>, _>>().unwrap()
    };
    assert_eq!(run_json(&agent, "doctor")["daemon_running"], true);
    assert!(!confirmed_sends.is_empty() && confirmed_sends.is_subset(&read_stored_bodies().into_iter().collect()));
    killed_sends.iter().for_each(|number| {
        assert_eq!(spawn_internos(&agent, &format_send_command(*number)).wait_for_exit_code(), Some(0))
    });
    let stored_bodies = read_stored_bodies();
    assert_eq!(
        (stored_bodies.len(), stored_bodies.iter().collect::<HashSet<_>>().len()),
        (confirmed_sends.len() + 200, confirmed_sends.len() + 200)
    );
}
