# The examples that have no manifest of their own. Apply all of them, or some: sluice apply -f modules/sluice.yaml --only stock,audit,pricing
channels:
  pricing:
    module: pricing
  stock:
    module: stock
  audit:
    module: audit

  device:
    module: device
  gateway:
    module: gateway

  approval:
    module: approval
  inbox:
    processor: external
  shipping:
    module: shipping
    receive: { config: approved }

  checkout:
    module: checkout
    config: { approvalTimeout: 48h }
  warehouse:
    module: warehouse
    allow: { state: true }
    config: { CABLE: "900", DOCK: "3", MONITOR: "25" }

  # The only one that needs Rust.
  telemetry:
    module: telemetry

  robot:
    processor: external
    lease: 30s
    timeout: 10m
    schema:
      type: object
      required: [from, to]
      additionalProperties: false
      properties:
        from: { $ref: "#/$defs/shelf" }
        to: { $ref: "#/$defs/shelf" }
      $defs:
        shelf: { type: string, pattern: "^[A-F][0-9]{1,2}$" }

  purchase-orders:
    processor: csv
    records:
      fields:
        - { name: order, required: true, pattern: "PO-[0-9]+" }
        - { name: sku, required: true }
        - { name: description, maxLength: 80 }
        - { name: qty, type: integer, required: true, min: 1 }
        - { name: unitPrice, type: decimal, required: true, min: 0 }
        - { name: due, type: date }
        - { name: urgent, type: boolean }

  bank-payments:
    processor: fixed-length
    records:
      fields:
        - { name: account, start: 1, length: 10, required: true, pattern: "[0-9]{10}" }
        - { name: payee, start: 11, length: 20, required: true }
        - { name: amount, start: 31, length: 10, type: decimal, decimals: 2, required: true, min: 0.01 }
        - { name: currency, start: 41, length: 3, required: true, enum: [EUR, GBP, USD] }
        - { name: date, start: 44, length: 8, type: date, format: YYYYMMDD, required: true }
        - { name: reference, start: 52, length: 18 }

  ach-payments:
    processor: fixed-length
    records:
      recordLength: 94
      unit: bytes
      recordTypes:
        - { name: fileHeader, code: "1", role: header }
        - name: batchHeader
          code: "5"
          role: header
          fields:
            - { name: company, start: 5, length: 16, required: true }
            - { name: entryClass, start: 51, length: 3, enum: [PPD, CCD], required: true }
            - { name: description, start: 54, length: 10 }
            - { name: effectiveDate, start: 70, length: 6, type: date, format: YYMMDD, required: true }
        - name: entry
          code: "6"
          inherit: [batchHeader]
          fields:
            - { name: transactionCode, start: 2, length: 2, enum: ["22", "27", "32", "37"], required: true }
            - { name: bank, start: 4, length: 8, pattern: "[0-9]{8}", required: true }
            - { name: checkDigit, start: 12, length: 1, pattern: "[0-9]", required: true }
            - { name: account, start: 13, length: 17, required: true }
            - { name: amount, start: 30, length: 10, type: decimal, decimals: 2, min: 0.01, required: true }
            - { name: receiverId, start: 40, length: 15 }
            - { name: receiver, start: 55, length: 22, required: true }
            - { name: trace, start: 80, length: 15, pattern: "[0-9]{15}", required: true }
        - { name: addenda, code: "7", role: filler }
        - name: batchControl
          code: "8"
          role: trailer
          header: batchHeader
          fields:
            - { name: entryCount, start: 5, length: 6, type: integer }
            - { name: entryHash, start: 11, length: 10, type: integer }
            - { name: totalDebit, start: 21, length: 12, type: decimal, decimals: 2 }
            - { name: totalCredit, start: 33, length: 12, type: decimal, decimals: 2 }
          checks:
            - { field: entryCount, count: [entry, addenda] }
            - { field: entryHash, sum: [entry.bank], truncate: true }
            - { field: totalDebit, sum: [entry.amount], where: { transactionCode: ["26", "27", "28", "29", "36", "37", "38", "39"] } }
            - { field: totalCredit, sum: [entry.amount], where: { transactionCode: ["21", "22", "23", "24", "31", "32", "33", "34"] } }
        - name: fileControl
          code: "9"
          role: trailer
          header: fileHeader
          fields:
            - { name: batchCount, start: 2, length: 6, type: integer }
            - { name: entryCount, start: 14, length: 8, type: integer }
            - { name: entryHash, start: 22, length: 10, type: integer }
            - { name: totalDebit, start: 32, length: 12, type: decimal, decimals: 2 }
            - { name: totalCredit, start: 44, length: 12, type: decimal, decimals: 2 }
          checks:
            - { field: batchCount, count: [batchHeader] }
            - { field: entryCount, count: [entry, addenda] }
            - { field: entryHash, sum: [batchControl.entryHash], truncate: true }
            - { field: totalDebit, sum: [batchControl.totalDebit] }
            - { field: totalCredit, sum: [batchControl.totalCredit] }
        - { name: padding, code: "99999999999999999999", role: filler }

notifications:
  approval:
    schema: approval/decision.schema.json
  approved:
    schema: {}
  checkout-approval:
    schema: {}
  checkout-cancellation:
    schema: {}

schedules:
  morning-stock-check:
    cron: 30 6 * * mon-fri
    timeZone: Europe/Berlin
    channel: stock
    registers: { order.region: de }
    contentType: application/json
    document: '{"items": [{"sku": "DOCK", "quantity": 2}, {"sku": "CABLE", "quantity": 12}, {"sku": "DOCK", "quantity": 2}]}'
