package birdevent

// EmailRecipient is what every event about one recipient of an email has.
type EmailRecipient struct {
	Workspace
	Labels
	EmailID       string `json:"email_id"`
	RecipientID   string `json:"recipient_id"`
	Recipient     string `json:"recipient"`
	RecipientRole string `json:"recipient_role"`
	BroadcastID   string `json:"broadcast_id"`
}

// EmailBounce describes a bounce. Branch on BounceType; the classes are not all documented.
type EmailBounce struct {
	EmailRecipient
	BounceType        string `json:"bounce_type"`
	BounceClass       int    `json:"bounce_class"`
	BounceCode        string `json:"bounce_code"`
	BounceDescription string `json:"bounce_description"`
	SendingIP         string `json:"sending_ip"`
}

// EmailAuthentication holds the checks made on inbound mail. Nil means not checked.
type EmailAuthentication struct {
	Authentication string `json:"authentication"`
	SPFPass        *bool  `json:"spf_pass"`
	DKIMPass       *bool  `json:"dkim_pass"`
	DMARCPass      *bool  `json:"dmarc_pass"`
}

// EmailScheduled is the data of email.scheduled. It has no recipient.
type EmailScheduled struct {
	Workspace
	Labels
	EmailID     string `json:"email_id"`
	ScheduledAt Time   `json:"scheduled_at"`
}

// EmailCanceled is the data of email.canceled. It has no recipient.
type EmailCanceled struct {
	Workspace
	Labels
	EmailID string `json:"email_id"`
}

// EmailAccepted is the data of email.accepted.
type EmailAccepted struct{ EmailRecipient }

// EmailProcessed is the data of email.processed.
type EmailProcessed struct{ EmailRecipient }

// EmailDelivered is the data of email.delivered.
type EmailDelivered struct{ EmailRecipient }

// EmailDeferred is the data of email.deferred. It may repeat.
type EmailDeferred struct {
	EmailRecipient
	BounceType  string `json:"bounce_type"`
	BounceClass int    `json:"bounce_class"`
	DeferReason string `json:"defer_reason"`
	SendingIP   string `json:"sending_ip"`
}

// EmailBounced is the data of email.bounced. The bounce may be soft.
type EmailBounced struct{ EmailBounce }

// EmailOutOfBandBounce is the data of email.out_of_band_bounce. It follows delivery.
type EmailOutOfBandBounce struct{ EmailBounce }

// EmailRejected is the data of email.rejected.
type EmailRejected struct {
	EmailRecipient
	RejectionReason string `json:"rejection_reason"`
}

// EmailComplained is the data of email.complained.
type EmailComplained struct {
	EmailRecipient
	FeedbackType string `json:"feedback_type"`
}

// EmailOpened is the data of email.opened. It may repeat.
type EmailOpened struct {
	EmailRecipient
	IPAddress string `json:"ip_address"`
	UserAgent string `json:"user_agent"`
}

// EmailClicked is the data of email.clicked. It may repeat.
type EmailClicked struct {
	EmailRecipient
	IPAddress string `json:"ip_address"`
	UserAgent string `json:"user_agent"`
	URL       string `json:"url"`
}

// EmailUnsubscribed is the data of email.unsubscribed. The link in the body was used.
type EmailUnsubscribed struct{ EmailRecipient }

// EmailListUnsubscribed is the data of email.list_unsubscribed. The one-click header was used.
type EmailListUnsubscribed struct{ EmailRecipient }

// EmailReceived is the data of email.received. MessageID is the mail header, not a Bird id.
type EmailReceived struct {
	Workspace
	EmailAuthentication
	InboundMessageID string   `json:"inbound_message_id"`
	MessageID        string   `json:"message_id"`
	From             string   `json:"from"`
	To               []string `json:"to"`
	Subject          string   `json:"subject"`
	InReplyTo        string   `json:"in_reply_to"`
	SpamScore        *float64 `json:"spam_score"`
}

// DomainVerified is the data of domain.verified.
type DomainVerified struct {
	Workspace
	DomainID string `json:"domain_id"`
	Domain   string `json:"domain"`
}

// DomainFailed is the data of domain.failed.
type DomainFailed struct {
	Workspace
	DomainID      string `json:"domain_id"`
	Domain        string `json:"domain"`
	FailureReason string `json:"failure_reason"`
}
