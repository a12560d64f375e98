# `perch test` plays these events through perch.yaml. It needs no server and no
# secrets: replies are stubbed, and the clock skips.
cases:
  - name: an event reaches the app, though the app is down at first
    events:
      - type: $TYPE
    replies:
      tell-the-app/post: [{status: 503}, {status: 200}]
    calls:
      - step: tell-the-app/post
        headers: {Event-Type: $TYPE}
        attempts: 2
