//! Writing the response's JSON. Nearly all of its bytes are a sealed record that needs no escaping,
//! and serde_json would look at each of them in turn.

pub struct Json(pub Vec<u8>);

impl Json {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    /// Only for text of our own.
    pub fn raw(&mut self, json: &'static str) -> &mut Self {
        self.0.extend_from_slice(json.as_bytes());
        self
    }

    /// Unless this is the first item of an array or object.
    pub fn comma(&mut self) -> &mut Self {
        if matches!(self.0.last(), Some(b'[' | b'{')) { self } else { self.raw(",") }
    }

    /// The inside of a string.
    pub fn escaped(&mut self, parts: &[&str]) -> &mut Self {
        for part in parts {
            // With no early exit, the compiler can look at many bytes at once.
            if part.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
                let quoted = serde_json::Value::from(*part).to_string();
                self.0.extend_from_slice(&quoted.as_bytes()[1..quoted.len() - 1]);
            } else {
                self.0.extend_from_slice(part.as_bytes());
            }
        }
        self
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.raw("\"").escaped(&[text]).raw("\"")
    }

    pub fn map<'a>(&mut self, pairs: impl Iterator<Item = (&'a str, &'a str)>) -> &mut Self {
        self.raw("{");
        pairs.for_each(|(key, value)| _ = self.comma().string(key).raw(":").string(value));
        self.raw("}")
    }
}
