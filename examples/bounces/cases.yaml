cases:
  - name: a hard bounce is kept, and alerts nobody
    events:
      - id: msg_a
        type: email.bounced
        time: 2026-10-20T09:00:00Z
        data: {recipient: ana@example.com, bounce_type: hard, bounce_description: null}
    calls:
      - step: record-bounce/insert
        args: [msg_a, ana@example.com, hard, null, "2026-10-20T09:00:00Z"]

  - name: a block is kept once and announced, though the database is down at first
    events:
      - &block
        id: msg_b
        type: email.bounced
        data: {recipient: ben@example.com, bounce_type: block, bounce_description: Listed as spam}
      - *block
    replies:
      record-bounce/insert: [{error: connection refused}, {rows_affected: 1}]
      record-bounce/recent: {rows: [{blocks: 3}]}
    calls:
      - {step: record-bounce/insert, attempts: 2}
      - step: record-bounce/recent
      - step: record-bounce/alert
        json: {text: "Mail to ben@example.com was blocked (3 in the last hour): Listed as spam"}

  - name: a missing table is reported in the chat
    events: [{id: msg_c, type: email.bounced}]
    replies:
      record-bounce/insert: {error: relation "bounces" does not exist, permanent: true}
    calls:
      - step: record-bounce/insert
      - step: record-bounce/report
        json: {text: 'Bounce msg_c is stuck at insert: relation "bounces" does not exist'}
    failed:
      record-bounce: does not exist
