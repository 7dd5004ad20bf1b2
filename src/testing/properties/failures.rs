//! Each request of a command fails in turn.

use super::{
    answers::Command,
    stage::{Server, Withheld},
    stages,
};
use crate::judge::State;

#[test]
fn when_a_request_fails_the_answer_is_the_same_or_says_that_it_is_incomplete() {
    let mut changed = 0;
    for (stage, mut random) in stages(1) {
        let dump = stage.dump();
        let command = random.choice([Command::Audit, Command::Wait, Command::Prune, Command::Trace]).unwrap();
        let server = Server::new(&dump, Withheld::Nothing);
        let whole = command.answer(&stage, server.clone());
        for request in 0..server.requests.get() {
            let code = random.choice([403, 403, 500]).unwrap();
            let answer = command.answer(&stage, Server::new(&dump, Withheld::Request(request, code)));
            let is_same = answer.summary() == whole.summary();
            let context =
                || format!("{command:?} of {}, {code} to request {request}\n{whole:#?}\n{answer:#?}", stage.name);
            assert!(is_same || answer.says_it_is_incomplete, "{}", context());
            // Without the key, a record that came along with a saved copy looks like its own. A note says so.
            let lacked_only_marks = command == Command::Audit
                && whole.links.iter().all(|link| !link.needs_attention() || link.states()[..] == [State::Unmarked]);
            assert!(whole.is_success || !answer.is_success || lacked_only_marks, "{}", context());
            changed += usize::from(!is_same);
        }
    }
    assert!(changed > 0, "no failure changed an answer");
}
