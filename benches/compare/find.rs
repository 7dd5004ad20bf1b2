//! `find` over a dump of 200 MB, beside `jq` decoding and printing the same Secrets.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use serde_json::{Value, json, ser::PrettyFormatter};
use tempfile::TempDir;

use crate::{judge, median, process::cost, support::*};

const DUMP_BYTES: usize = 200_000_000;
const VALUES: usize = 100;
/// Each has the first value.
const HOLDERS: usize = 20;
const ROUNDS: usize = 5;
const DECODE: &str = ".items[].data | map_values(@base64d)";

fn word(length: usize) -> String {
    (0..length).map(|_| fastrand::alphanumeric()).collect()
}

fn pem(label: &str, bytes: usize) -> String {
    let encoded = STANDARD.encode(Vec::from_iter((0..bytes).map(|_| fastrand::u8(..))));
    let lines = Vec::from_iter(encoded.as_bytes().chunks(64).map(|line| str::from_utf8(line).unwrap()));
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}

fn secret_of(place: &str, data: impl IntoIterator<Item = (String, String)>) -> Value {
    let data = Value::from_iter(data.into_iter().map(|(key, value)| (key, STANDARD.encode(value))));
    let metadata = json!({
        "creationTimestamp": "2026-03-01T08:00:00Z", "resourceVersion": fastrand::u32(..).to_string(), "uid": word(36),
        "labels": {"app.kubernetes.io/name": word(12), "app.kubernetes.io/part-of": "shop"},
    });
    merged(&object("v1", "Secret", place), json!({"metadata": metadata, "data": data, "type": "Opaque"}))
}

/// By turns a certificate, a registry's login, and a database's that was applied with kubectl.
fn usual_secret(i: usize, password: &str) -> Value {
    let place = format!("team-{}/secret-{i}", i % 1000);
    let of = |data: &[(&str, String)]| secret_of(&place, data.iter().map(|(key, it)| (key.to_string(), it.clone())));
    match i % 3 {
        0 => of(&[("tls.crt", pem("CERTIFICATE", 1200).repeat(2)), ("tls.key", pem("PRIVATE KEY", 1200))]),
        1 => {
            let login = json!({"auth": STANDARD.encode(format!("robot:{password}")), "username": "robot"});
            of(&[(".dockerconfigjson", json!({"auths": {"registry.example": login}}).to_string())])
        }
        _ => {
            let url = format!("postgres://app:{password}@db.example:5432/app?options=-c%20search_path%3Dapp");
            let secret = of(&[("password", password.into()), ("url", url), ("username", word(10))]);
            merged(
                &secret,
                annotations(json!({"kubectl.kubernetes.io/last-applied-configuration": secret.to_string()})),
            )
        }
    }
}

/// Our own chart and what it renders stand in for a release's.
fn helm_release(i: usize) -> Value {
    let templates = fs::read_dir(repository("manifests/chart/templates")).unwrap();
    let templates = templates.map(|it| json!({"data": STANDARD.encode(fs::read(it.unwrap().path()).unwrap())}));
    let manifest = fs::read_to_string(repository("manifests/generated.yaml")).unwrap();
    let release =
        json!({"chart": {"templates": Vec::from_iter(templates)}, "manifest": manifest, "config": {"token": word(24)}});
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(release.to_string().as_bytes()).unwrap();
    let place = format!("team-{}/sh.helm.release.v1.app.v{i}", i % 1000);
    secret_of(&place, [("release".into(), STANDARD.encode(packed.finish().unwrap()))])
}

/// As kubectl prints it, with the source last. Returns the number of Secrets.
fn write_dump(path: &Path, values: &[String], helm_share: f64) -> usize {
    let pretty = |object: &Value| {
        let mut text = Vec::new();
        object
            .serialize(&mut serde_json::Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(b"    ")))
            .unwrap();
        format!("\n{}", String::from_utf8(text).unwrap()).replace('\n', "\n        ")
    };
    let mut dump = BufWriter::new(File::create(path).unwrap());
    write!(dump, "{{\n    \"apiVersion\": \"v1\",\n    \"items\": [").unwrap();
    let (mut secrets, mut bytes, mut of_helm) = (0, 0, 0);
    while bytes < DUMP_BYTES {
        let is_helms = secrets >= HOLDERS && (of_helm as f64) < helm_share * bytes as f64;
        let text = pretty(&match secrets {
            0..HOLDERS => usual_secret(secrets * 3 + 1, &values[0]),
            _ if is_helms => helm_release(secrets),
            _ => usual_secret(secrets + 3 * HOLDERS, &word(24)),
        });
        write!(dump, "{text},").unwrap();
        secrets += 1;
        bytes += text.len();
        of_helm += if is_helms { text.len() } else { 0 };
    }
    let source =
        secret_of("platform/source", values.iter().enumerate().map(|(i, it)| (format!("key-{i}"), it.clone())));
    writeln!(dump, "{}\n    ],\n    \"kind\": \"List\"\n}}", pretty(&source)).unwrap();
    secrets + 1
}

fn measure(shape: &str, helm_share: f64) {
    let dir = TempDir::new().unwrap();
    let values = Vec::from_iter((0..VALUES).map(|_| word(24)));
    let secrets = write_dump(&dir.path().join("dump.json"), &values, helm_share);
    fs::write(dir.path().join("value"), &values[0]).unwrap();
    let find = |args: &str| {
        let mut command = isolated(BINARY, dir.path());
        command.args(["find", "-f", "dump.json"]).args(args.split(' '));
        command
    };
    let finds = [
        ("--value-file value", HOLDERS + 1),
        ("secret/source -n platform --key key-0", HOLDERS + 1),
        ("secret/source -n platform", HOLDERS + VALUES),
    ];
    for (args, places) in finds {
        let report = Ran::of(find(args).arg("-o=json")).json();
        assert_eq!((report["items"].as_array().unwrap().len(), &report["unseen"]), (places, &Value::Null), "{args}");
    }
    let round = || {
        let [file, one, all] = finds.map(|(args, _)| cost(&mut find(args)));
        [cost(isolated("jq", dir.path()).args([DECODE, "dump.json"])), file, one, all]
    };
    let rounds = [(); ROUNDS].map(|()| round());
    let [jq, file, one, all] = [0, 1, 2, 3].map(|i| median(&rounds.map(|round| round[i].seconds)));
    let peak =
        |from: usize, to: usize| rounds.iter().flat_map(|it| &it[from..to]).map(|it| it.peak_mib).fold(0.0, f64::max);
    println!("{shape}, {secrets} Secrets: jq takes {jq:.2} s and {:.0} MiB", peak(0, 1));
    judge(&format!("a value from a file, {file:.2} s, over jq"), file / jq, 0.25);
    judge(&format!("one key of a Secret, {one:.2} s, over jq"), one / jq, 0.25);
    judge(&format!("{VALUES} keys, {all:.2} s, over one"), all / one, 2.0);
    judge("MiB at peak", peak(1, 4), 128.0);
}

pub fn run() {
    fastrand::seed(1);
    print!("{}", Ran::of(std::process::Command::new("jq").arg("--version")).ok());
    measure("without Helm", 0.0);
    measure("a quarter of the bytes in Helm releases", 0.25);
}
