channels:
  xml-orders:
    module: handler.ts
    config: { partnerURL: "http://127.0.0.1:9101/orders" }
    allow: { hosts: ["127.0.0.1:9101"] }
    retry: { maxAttempts: 20, backoff: 1s, maxBackoff: 5m }
