use std::io::Write;

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use fastrand::Rng;
use flate2::{Compression, write::GzEncoder};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::{
    body::{Doubt, Origin, examine},
    layers::{MOST_LAYERS, MOST_UNPACKED_MIB},
    values::{Sought, Values},
};

const PASSWORD: &str = "p@ss/w\"rd <é>?1";

fn values(value: impl AsRef<[u8]>) -> Values {
    Values::new(vec![Sought::new("", value.as_ref()).unwrap()])
}

fn hits(value: &str, object: &Value) -> Vec<String> {
    let examined = examine(&values(value), &object.to_string(), "", Origin::Cluster).unwrap();
    assert_eq!(examined.doubt, None);
    examined.hits.iter().map(|hit| format!("{} {:?}", hit.via, hit.encodings)).collect()
}

fn is_found(value: &str, text: &str) -> bool {
    !hits(value, &json!({"text": text})).is_empty()
}

fn doubt_about(data: &str, origin: Origin) -> Option<Doubt> {
    examine(&values(PASSWORD), &json!({"data": {"a": data}}).to_string(), "Secret", origin).unwrap().doubt
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn wrapped(text: &str, width: usize, line_break: &str) -> String {
    Vec::from_iter(text.as_bytes().chunks(width).map(String::from_utf8_lossy)).join(line_break)
}

#[test]
fn a_secrets_own_base64_is_no_encoding() {
    let data = json!({"data": {"a": STANDARD.encode(PASSWORD)}});
    let of_kind = |kind| hits(PASSWORD, &crate::testing::merged(&data, json!({"kind": kind})));
    assert_eq!([of_kind("Secret"), of_kind("ConfigMap")], [["data.a []"], ["data.a [Base64]"]]);
}

#[test]
fn a_value_is_found_in_base64_at_every_offset_and_in_both_alphabets() {
    for (before, after) in (0..6).flat_map(|before| (0..3).map(move |after| (before, after))) {
        let text = format!("{}{PASSWORD}{}", "x".repeat(before), "~".repeat(after));
        for encoded in [STANDARD.encode(&text), URL_SAFE_NO_PAD.encode(&text)] {
            assert!(is_found(PASSWORD, &format!("https://host/a/{encoded}")), "{before} {after}");
        }
    }
}

#[test]
fn a_value_that_differs_in_one_bit_at_either_end_is_not_found() {
    for (decoy, before) in
        ["password12", "Password13", "passwore13"].into_iter().flat_map(|it| [0, 1, 2].map(|n| (it, n)))
    {
        let text = format!("{}{decoy}!", "x".repeat(before));
        assert!(!is_found("password13", &format!("{text} /{}", STANDARD.encode(&text))), "{text}");
    }
}

#[test]
fn a_value_is_found_however_much_of_it_is_percent_encoded() {
    for spelling in ["p%40ss%2Fw%22rd%20%3C%C3%A9%3E%3F1", "p%40ss/w%22rd+%3c%c3%a9%3e?1", "p%2540ss/w\"rd <é>?1"] {
        assert_eq!(hits(PASSWORD, &json!([format!("db://u:{spelling}@h")])).len(), 1, "{spelling}");
    }
}

#[test]
fn a_value_is_found_under_any_writers_json_escapes() {
    for spelling in [r#"p@ss/w\"rd <é>?1"#, r#"p@ss\/w\u0022rd \u003c\u00E9\u003e?1"#] {
        assert_eq!(hits(PASSWORD, &json!({"a": spelling})), ["a [Json]"]);
    }
    assert!(is_found("key-🔑-key", r"key-\ud83d\udd11-key"));
}

#[test]
fn a_key_of_several_lines_is_found_indented_and_with_other_line_breaks() {
    let key = "-----BEGIN KEY-----\nQUJDREVG\n-----END KEY-----\n";
    assert!(is_found(key, &format!("key: |\r\n    {}", key.replace('\n', "\r\n    "))));
}

#[test]
fn a_file_of_several_lines_with_escapes_of_its_own_is_found_indented() {
    let file = "{\n  \"private_key\": \"one\\ntwo\"\n}";
    let in_yaml = format!("key: |\n  {}", file.replace('\n', "\n  "));
    assert!(is_found(file, &in_yaml) && is_found(file, &json!([in_yaml]).to_string()));
}

#[test]
fn a_value_is_found_with_its_quotes_or_its_dollar_signs_doubled() {
    assert!(is_found("it's-a-secret", "key: 'it''s-a-secret'") && is_found("pa$(word)", "pa$$(word)"));
}

#[test]
fn text_in_an_archive_is_unescaped_too() {
    let archive = [&b"settings"[..], &[0; 500], b"db://u:pass%40word@h"].concat();
    assert!(is_found("pass@word", &STANDARD.encode(gzip(&archive))));
}

#[test]
fn a_value_is_found_across_the_lines_of_wrapped_base64() {
    let encoded = STANDARD.encode(format!("{}{PASSWORD}", " ".repeat(50)));
    assert!(is_found(PASSWORD, &format!("blob: |\n  {}\nnext: 1", wrapped(&encoded, 76, "\n  "))));
}

#[test]
fn a_value_is_found_under_any_stack_of_encodings() {
    let layers: [fn(&str) -> String; 5] = [
        |text| STANDARD.encode(text),
        |text| wrapped(&STANDARD.encode(text), 64, "\n") + "\n",
        |text| STANDARD.encode(gzip(text.as_bytes())),
        |text| json!({"a": text}).to_string(),
        |text| STANDARD.encode(percent_encode(text.as_bytes(), NON_ALPHANUMERIC).to_string()),
    ];
    for seed in 0..500 {
        let mut random = Rng::with_seed(seed);
        let value = String::from_iter((0..random.usize(8..40)).map(|_| random.char('!'..='~')));
        let decoy = format!("{}é", &value[..value.len() - 1]);
        let (mut text, mut other) = (value.clone(), decoy);
        for _ in 0..random.usize(..5) {
            let layer = layers[random.usize(..layers.len())];
            let before = " ".repeat(random.usize(..3));
            [text, other] = [text, other].map(|it| layer(&format!("{before}key: {it} # end")));
        }
        assert_eq!((is_found(&value, &text), is_found(&value, &other)), (true, false), "seed {seed}");
    }
}

#[test]
fn a_number_and_a_key_can_hold_a_value_and_the_key_stays_out_of_the_path() {
    let object = json!({"pin": 12345678, "users": {"id-12345678": {"id": "12345678"}}});
    assert_eq!(hits("12345678", &object), ["pin []", "users.<key> []", "users.<key>.id []"]);
}

#[test]
fn what_unpacks_past_the_limit_is_in_doubt() {
    let bomb = gzip(&vec![0; 1 << 20]).repeat(MOST_UNPACKED_MIB + 1);
    assert_eq!(doubt_about(&STANDARD.encode(bomb), Origin::Cluster), Some(Doubt::TooLarge));
}

#[test]
fn what_lies_under_too_many_layers_is_in_doubt() {
    let nested = (0..MOST_LAYERS).fold(PASSWORD.as_bytes().to_vec(), |inner, _| gzip(&inner));
    assert_eq!(doubt_about(&STANDARD.encode(nested), Origin::Cluster), Some(Doubt::TooManyLayers));
}

#[test]
fn what_does_not_unpack_to_its_end_is_in_doubt() {
    let packed = gzip("some text ".repeat(10_000).as_bytes());
    assert_eq!(doubt_about(&STANDARD.encode(&packed[..packed.len() - 20]), Origin::Cluster), Some(Doubt::Damaged));
}

#[test]
fn a_placeholder_is_a_doubt_only_in_a_file() {
    for placeholder in ["REDACTED", "***", &STANDARD.encode("redacted")] {
        let doubts = [Origin::File, Origin::Cluster].map(|origin| doubt_about(placeholder, origin));
        assert_eq!(doubts, [Some(Doubt::Redacted), None], "{placeholder}");
    }
}

#[test]
fn a_value_is_hidden_in_any_form_in_which_it_is_found() {
    let encoded = percent_encode(PASSWORD.as_bytes(), NON_ALPHANUMERIC);
    let text = format!("name-{PASSWORD}-1\nfailed: db://u:{encoded}@h\nplain");
    assert_eq!(values(PASSWORD).hide_in(&text), "name-<value>-1\n<a line that holds the value>\nplain");
}

#[test]
fn no_bytes_make_the_search_panic() {
    let pieces: [&[u8]; 10] =
        [b"\\", b"\\u", b"d83d", b"%", b"%4", b"=", b"\n", b"QUJDREVGR0hJ", b"\x1f\x8b\x08", b"\xff"];
    for seed in 0..2000 {
        let mut random = Rng::with_seed(seed);
        let bytes = Vec::from_iter((0..random.usize(..40)).map(|_| pieces[random.usize(..pieces.len())])).concat();
        let object = json!([STANDARD.encode(&bytes), String::from_utf8_lossy(&bytes)]);
        assert!(examine(&values(PASSWORD), &object.to_string(), "", Origin::File).unwrap().hits.is_empty());
    }
}
