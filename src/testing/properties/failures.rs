//! Each request of a command fails in turn.

use super::{
    answers::Command,
    stage::{Server, Withheld},
    stages,
};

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
            let is_as_by_markers = || answer.lacks_the_key && answer.places() == command.by_markers(&stage).places();
            assert!(is_same || answer.says_it_is_incomplete || is_as_by_markers(), "{}", context());
            let passes_by_markers = || answer.lacks_the_key && command.by_markers(&stage).passes_but_for_marks();
            assert!(whole.is_success || !answer.is_success || passes_by_markers(), "{}", context());
            changed += usize::from(!is_same);
        }
    }
    assert!(changed > 0, "no failure changed an answer");
}
