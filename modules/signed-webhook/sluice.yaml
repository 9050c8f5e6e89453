channels:
  signed-webhook:
    module: handler.ts
    secrets:
      signingKey: { env: SIGNING_KEY }
