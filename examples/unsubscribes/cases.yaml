cases:
  - name: a contact is unsubscribed, once the CRM has room
    events:
      - type: email.unsubscribed
        time: 2026-10-20T09:00:00Z
        data: {recipient: ana@example.com}
    replies:
      sync-unsubscribe/contact:
        - {status: 429, headers: {Retry-After: "60"}}
        - {json: {id: 9007199254740993, unsubscribed: false}}
    calls:
      - {step: sync-unsubscribe/contact, path: /contacts/by-email/ana@example.com, attempts: 2}
      - step: sync-unsubscribe/update
        at: 1m
        path: /contacts/9007199254740993
        json: {unsubscribed: true, unsubscribed_at: "2026-10-20T09:00:00Z"}

  - name: a stranger is no failure
    events: [{type: email.list_unsubscribed}]
    replies:
      sync-unsubscribe/contact: {status: 404}
    calls:
      - step: sync-unsubscribe/contact

  - name: a wrong token fails at once
    events: [{type: email.unsubscribed}]
    replies:
      sync-unsubscribe/contact: {status: 401}
    calls:
      - {step: sync-unsubscribe/contact, attempts: 1}
    failed:
      sync-unsubscribe: crm answered 401
