# A whole integration: sluice serve --apply sluice.yaml. README.md has a command that also starts the services that it uses.
sources:
  csv-files:
    channel: read-csv
    directory: { path: incoming/csv, pattern: "*.csv", minAge: 1s }
  xml-files:
    channel: map-xml
    directory: { path: incoming/xml, pattern: "*.xml", minAge: 1s }
  shop-events:
    channel: map-record
    redisStream: { url: "redis://127.0.0.1:9103", stream: orders, group: sluice }

x-partner: &partner
  module: channels/post-order.ts
  allow: { hosts: ["127.0.0.1:9101"], channels: [order-state] }
  retry: { maxAttempts: 20, backoff: 500ms, maxBackoff: 5m }

channels:
  read-csv:
    processor: csv
    records:
      to: map-record
      fields:
        - { name: id, required: true }
        - { name: customer, required: true }
        - { name: shipping }
        - { name: sku, required: true }
        - { name: quantity, type: integer, required: true, min: 1 }
  map-record:
    module: channels/map-record.ts
    routes: { success: [enrich] }
  map-xml:
    module: channels/map-xml.ts
    routes: { success: [enrich] }

  enrich:
    module: channels/enrich.ts
    config: { customersURL: "http://127.0.0.1:9102/customers/" }
    allow: { hosts: ["127.0.0.1:9102"], channels: [order-state] }
    rateLimit: { limit: 2, period: 1s }
    routes: { express: [post-express], standard: [post-standard], held: [review] }

  post-express:
    <<: *partner
    config: { partnerURL: "http://127.0.0.1:9101/express" }
  post-standard:
    <<: *partner
    config: { partnerURL: "http://127.0.0.1:9101/standard" }
  review:
    processor: external

  order-state:
    module: channels/order-state.ts
    allow: { state: true }

endpoints:
  orders: { channel: order-state }
