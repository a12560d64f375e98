# When Stripe says that an invoice is paid, emails the receipt through Bird, waits
# to hear what became of that email, and tells the app.
sources:
  stripe:
    scheme: stripe
    secrets: [env:STRIPE_WEBHOOK_SECRET]
  bird:
    scheme: bird
    secrets: [env:BIRD_WEBHOOK_SECRET]

destinations:
  bird:
    bird: {api_key: env:BIRD_API_KEY}
  app:
    http: {url: env:APP_URL}

handlers:
  send-the-receipt:
    source: stripe
    on: [invoice.paid]
    if: event.data.object.?customer_email.hasValue()
    once: ${{ event.data.object.id }} # also if Stripe raises two events for it
    steps:
      - id: mail
        http:
          to: bird
          path: /v1/email/messages
          json:
            from: billing@example.com
            to: ["${{ event.data.object.customer_email }}"]
            category: transactional
            subject: Receipt for invoice ${{ event.data.object.number }}
            text: Thank you. We have received your payment.
      # Bird's event may come before its answer does. The wait sees it all the same.
      - id: outcome
        wait:
          source: bird
          resource: ${{ steps.mail.json.id }}
          for: [email.delivered, email.bounced, email.rejected]
          timeout: 1d
      - id: tell
        http:
          to: app
          method: PUT
          path: /invoices/${{ event.data.object.id }}/receipt
          json:
            outcome: "${{ steps.outcome.timed_out ? 'unknown' : steps.outcome.event.type }}"
