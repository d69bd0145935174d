# The scenarios of the conformance suite that a server passes in its own era,
# and that fail when a client of the other era reaches it through the gateway.
# The test fails when one of these passes, or when any other fails.

# A 2026-07-28 client, on a server that keeps sessions.
"2026-07-28":
  input-required-result-basic-elicitation: >-
    The suite expects the server's own key, user_name. A 2025 server's request has
    no key, so the gateway makes one up.
  input-required-result-multi-round: >-
    In a 2025 session the Go SDK's server makes one round only, and then returns
    the second round's questions as its final result.

# A 2025-11-25 client, on a server that speaks only 2026-07-28.
"2025-11-25":
  tools-call-elicitation: &request >-
    The server's tool sends a request of its own, which the Go SDK refuses to do
    in 2026-07-28. Tools that return inputRequests are translated.
  tools-call-sampling: *request
  elicitation-sep1034-defaults: *request
  elicitation-sep1330-enums: *request

# These may pass or fail.
by timing:
  input-required-result-multiple-input-requests: >-
    The suite expects three questions in one result. A 2025 server sends each on
    its own, and the gateway passes on those that have come without waiting for more.
