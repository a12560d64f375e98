# yaml-language-server: $schema=perch.schema.json
# Check this file with `perch check`, and test it with `perch test`.
# A running Perch reloads it when it changes.

# Who sends to you. Each source is served at /webhooks/<name>.
sources:
  $SCHEME:
    scheme: $SCHEME
    # One match is enough, so list two while you change a secret.
    # env:NAME would read a variable instead.
    secrets: [file:$SCHEME.secret]$SETTINGS

# Where steps send to. Addresses and credentials never enter workflow history.
destinations:
  app:
    http:
      url: http://localhost:3000
      # headers: {Authorization: Bearer env:APP_TOKEN}

# What to do. Handlers that match an event run side by side; each one's steps
# run in order, and are retried for 3 days unless the answer says not to.
handlers:
  tell-the-app:
    on: ["*"] # or a list of types, such as [$TYPE]
    steps:
      - id: post
        http:
          to: app
          path: /webhooks/$SCHEME # no `json`: the sender's exact bytes
          headers:
            Event-Type: ${{ event.type }}
