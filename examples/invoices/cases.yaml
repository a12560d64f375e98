cases:
  - name: a paid invoice gets one receipt, and the app hears that it arrived
    events:
      - &paid
        source: stripe
        type: invoice.paid
        data: {object: {id: in_1, number: SHOP-0001, customer_email: ana@example.com}}
      - *paid
      - {source: bird, type: email.delivered, after: 1m, data: {email_id: em_1, recipient_id: er_1}}
    replies:
      send-the-receipt/mail: {status: 202, json: {id: em_1}}
    calls:
      - step: send-the-receipt/mail
      - {step: send-the-receipt/tell, at: 1m, path: /invoices/in_1/receipt, json: {outcome: email.delivered}}

  - name: after a silent day, the app hears that too
    events: [*paid]
    replies:
      send-the-receipt/mail: {status: 202, json: {id: em_1}}
    calls:
      - step: send-the-receipt/mail
      - {step: send-the-receipt/tell, at: 1d, json: {outcome: unknown}}
