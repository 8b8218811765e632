version: 1
service: retry-delay
tests: {runner: pytest, must_pass: [checks]}
changes: {allow: ["backoff/**"], protect: ["checks/**"]}
