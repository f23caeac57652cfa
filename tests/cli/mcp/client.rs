//! A line-based MCP client, shared by the tests and the benchmark.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct Client {
    pub server: Child,
    pub output: BufReader<ChildStdout>,
    request_count: u64,
}

impl Client {
    pub fn start(mut command: Command, name: &str) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { output: BufReader::new(server.stdout.take().unwrap()), server, request_count: 0 };
        let client_info = json!({"name": name, "version": "1"});
        client.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client_info}),
        );
        client.write_line(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string());
        client
    }

    pub fn write_line(&mut self, line: &str) {
        self.server.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Sends a request, and returns its id.
    pub fn send_request(&mut self, method: &str, params: Value) -> u64 {
        self.request_count += 1;
        self.write_line(
            &json!({"jsonrpc": "2.0", "id": self.request_count, "method": method, "params": params}).to_string(),
        );
        self.request_count
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send_request(method, params);
        let mut responses =
            (&mut self.output).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        responses.find(|response| response["id"] == id).expect("the server has ended")
    }

    /// Calls `tool`, and returns the text of its result or error.
    pub fn call_tool(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let response = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}")).to_owned();
        if response["result"]["isError"] == true { Err(text) } else { Ok(text) }
    }

    /// Closes both streams, and waits for the server to exit.
    pub fn disconnect(self) {
        let Self { mut server, output, .. } = self;
        drop(output);
        assert!(server.wait().unwrap().success());
    }
}
