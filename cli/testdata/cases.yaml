cases:
  - name: a bounce is counted against its domain
    events: [{type: email.bounced}]
    calls: [{step: count/post, path: /bounces/example.com}]
