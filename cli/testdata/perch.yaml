sources:
  bird: {scheme: bird, secrets: env:SECRET}
destinations:
  app: {http: {url: env:APP_URL}}
handlers:
  count:
    on: email.bounced
    steps:
      - {id: domain, go: domain-of}
      - {id: post, http: {to: app, path: "/bounces/${{ steps.domain.output }}"}}
