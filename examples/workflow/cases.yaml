cases:
  - name: the chat hears who answered
    events:
      - {type: domain.failed, data: {domain: mail.example.com}}
    replies:
      domain-failed/page: {output: platform}
    calls:
      - step: domain-failed/page
        input: {domain: mail.example.com, rota: [messaging, platform]}
      - step: domain-failed/announce
        json: {text: platform is looking at mail.example.com}
