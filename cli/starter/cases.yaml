# `perch test` plays these events through perch.yaml. It needs no server and no
# secrets: replies are stubbed, and the clock skips.
cases:
  - name: a hard bounce is blocked, though the app is down at first
    events:
      - type: email.bounced
        data: {recipient: ana@example.com, bounce_type: hard, bounce_description: No such mailbox}
    replies:
      block-hard-bounces/block: [{status: 503}, {status: 200}]
    calls:
      - step: tell-the-app/post
      - step: block-hard-bounces/block
        method: PUT
        path: /blocked/ana@example.com
        json: {reason: No such mailbox}
        attempts: 2

  - name: a soft bounce is only passed on
    events:
      - type: email.bounced
        data: {recipient: ana@example.com, bounce_type: soft}
    calls:
      - step: tell-the-app/post
