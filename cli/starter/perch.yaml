# yaml-language-server: $schema=perch.schema.json
# Check this file with `perch check`, and test it with `perch test`.
# A running Perch reloads it when it changes.

# Who sends to you. Each source is served at /webhooks/<name>.
sources:
  bird:
    scheme: bird
    # One match is enough, so list two while you change a secret.
    # env:BIRD_WEBHOOK_SECRET would read a variable instead.
    secrets: [file:bird.secret]

# Where steps send to. Addresses and credentials never enter workflow history.
destinations:
  app:
    http:
      url: http://localhost:3000
      # headers: {Authorization: Bearer env:APP_TOKEN}
    # rate: 50/s
    # concurrency: 10

# What to do. Handlers that match an event run side by side; each one's steps
# run in order, and are retried for 3 days unless the answer says not to.
handlers:
  tell-the-app:
    on: ["email.*", "sms.*"]
    steps:
      - id: post
        http: {to: app, path: /webhooks/bird} # no `json`: the sender's exact bytes

  block-hard-bounces:
    on: [email.bounced]
    if: event.data.bounce_type == 'hard' # conditions are CEL
    steps:
      - id: block
        http:
          to: app
          method: PUT
          path: /blocked/${{ event.data.recipient }}
          json:
            reason: ${{ event.data.bounce_description }}
