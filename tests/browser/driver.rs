//! Headless Chromium, driven over WebDriver. It can resolve no name, so it reaches nothing but the file.

use std::{fs, net::TcpListener, os::unix::fs::MetadataExt};

use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
];

pub struct Browser {
    session: String,
    agent: ureq::Agent,
    _driver: Process,
    dir: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let dir = TempDir::new().unwrap();
        let is_there = isolated("chromedriver", dir.path()).arg("--version").output().is_ok();
        assert!(is_there, "chromedriver must be on the PATH; Debian has it in chromium-driver");
        // ChromeDriver listens on loopback alone, and cannot be given an address there.
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = isolated("chromedriver", dir.path());
        let driver = Process::spawn(command.arg(format!("--port={port}")), &dir.path().join("log"));
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let base = format!("http://127.0.0.1:{port}");
        eventually("ChromeDriver", || agent.get(format!("{base}/status")).call());

        let mut flags = Vec::from(FLAGS.map(String::from));
        flags.push(format!("--user-data-dir={}", dir.path().join("profile").display()));
        let is_root = fs::metadata(dir.path()).unwrap().uid() == 0;
        flags.extend(is_root.then(|| "--no-sandbox".into()));
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}});
        let mut browser = Self { session: format!("{base}/session"), agent, _driver: driver, dir };
        let created = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap());
        browser.resize(1200, 800);
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let mut answer = self.agent.post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let mut body: Value = serde_json::from_reader(answer.body_mut().as_reader()).unwrap();
        assert!(answer.status().is_success(), "{path}: {body}");
        body["value"].take()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    pub fn open(&self, page: &str) {
        let path = self.dir.path().join("report.html");
        fs::write(&path, page).unwrap();
        self.post("/url", json!({"url": format!("file://{}", path.display())}));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let size = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size);
    }

    pub fn prefer(&self, scheme: &str) {
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each element that the selector finds and a person could see.
    pub fn visible(&self, selector: &str) -> Vec<String> {
        let all = format!("Array.from(document.querySelectorAll({}))", json!(selector));
        serde_json::from_value(
            self.evaluate(&format!("{all}.filter(it => it.checkVisibility()).map(it => it.textContent)")),
        )
        .unwrap()
    }

    fn element(&self, xpath: &str) -> String {
        let found = self.post("/element", json!({"using": "xpath", "value": xpath}));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    pub fn click(&self, xpath: &str) {
        self.post(&format!("{}/click", self.element(xpath)), json!({}));
    }

    pub fn choose(&self, filter: &str, option: &str) {
        self.click(&format!("//select[@id='{filter}']/option[.='{option}']"));
    }

    pub fn type_into(&self, field: &str, text: &str) {
        self.post(&format!("{}/value", self.element(&format!("//input[@id='{field}']"))), json!({"text": text}));
    }

    /// Errors of the script, and whatever the Content-Security-Policy has stopped.
    pub fn console(&self) -> Value {
        self.post("/se/log", json!({"type": "browser"}))
    }

    pub fn screenshot(&self) -> Vec<u8> {
        serde_json::from_value::<ByteString>(self.devtools("Page.captureScreenshot", json!({}))["data"].take())
            .unwrap()
            .0
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.agent.delete(&self.session).call().ok();
    }
}
