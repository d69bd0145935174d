# Every field that "deck gateway dump --with-id" writes, at its default.
_format_version: "3.0"
_konnect:
  control_plane_name: default
_workspace: default
_transform: false
consumer_groups:
- id: 0b1c6f0e-0000-4000-8000-000000000001
  name: gold
  tags: null
consumers:
- acls:
  - group: staff
    id: 0b1c6f0e-0000-4000-8000-000000000002
    tags: null
  basicauth_credentials:
  - {username: a, password: b}
  custom_id: null
  groups:
  - id: 0b1c6f0e-0000-4000-8000-000000000001
    name: gold
  id: 0b1c6f0e-0000-4000-8000-000000000003
  keyauth_credentials:
  - id: 0b1c6f0e-0000-4000-8000-000000000004
    key: a-key
    ttl: null
  username: app
plugins:
- config: {}
  consumer: null
  consumer_group: null
  condition: null
  enabled: true
  instance_name: null
  name: key-auth
  ordering: null
  partials: []
  protocols: [grpc, grpcs, http, https, ws, wss]
  route: null
  service: 0b1c6f0e-0000-4000-8000-000000000005
services:
- ca_certificates: null
  client_certificate: null
  connect_timeout: 60000
  enabled: true
  host: pool
  id: 0b1c6f0e-0000-4000-8000-000000000005
  name: api
  path: null
  port: 80
  protocol: http
  read_timeout: 60000
  retries: 5
  routes:
  - destinations: null
    headers: null
    hosts: null
    https_redirect_status_code: 426
    methods: null
    name: api
    path_handling: v0
    paths: [/api]
    preserve_host: false
    protocols: [http, https]
    regex_priority: 0
    request_buffering: true
    response_buffering: true
    snis: null
    sources: null
    strip_path: true
    tags: {}
  tls_sans: {dnsnames: null, uris: []}
  tls_verify: null
  tls_verify_depth: null
  write_timeout: 60000
upstreams:
- algorithm: round-robin
  client_certificate: null
  hash_fallback: none
  hash_fallback_header: null
  hash_on: none
  hash_on_cookie_path: /
  healthchecks:
    active:
      concurrency: 10
      headers: null
      healthy: {http_statuses: [200, 302], interval: 0, successes: 0}
      http_path: /
      https_sni: null
      https_verify_certificate: true
      timeout: 1
      type: http
      unhealthy: {http_failures: 0, http_statuses: [429, 404, 500], interval: 0, tcp_failures: 0, timeouts: 0}
    passive:
      healthy: {http_statuses: [200, 201], successes: 0}
      type: http
      unhealthy: {http_failures: 0, http_statuses: [429, 500, 503], tcp_failures: 2, timeouts: 0}
    threshold: 0
  host_header: null
  name: pool
  slots: 10000
  sticky_sessions_cookie_path: /
  targets:
  - {failover: false, target: "10.0.0.1:80", weight: 100}
  - {target: "::1"}
  use_srv_name: false
