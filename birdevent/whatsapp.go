package birdevent

import "encoding/json"

// WhatsAppMessage is what most events about a WhatsApp message have.
type WhatsAppMessage struct {
	Workspace
	Labels
	WhatsAppID         string          `json:"whatsapp_id"`
	Direction          string          `json:"direction"`
	From               WhatsAppAddress `json:"from"`
	To                 WhatsAppAddress `json:"to"`
	InReplyToMessageID string          `json:"in_reply_to_message_id,omitempty"`
	Origin             string          `json:"origin,omitempty"`
}

// WhatsAppAddress is a person, a business or a group. Any field may be empty.
type WhatsAppAddress struct {
	PhoneNumber string `json:"phone_number,omitempty"`
	BSUID       string `json:"bsuid,omitempty"`
	Username    string `json:"username,omitempty"`
	DisplayName string `json:"display_name,omitempty"`
	GroupID     string `json:"group_id,omitempty"`
}

// WhatsAppText is the text of a message.
type WhatsAppText struct {
	Body string `json:"body"`
}

// WhatsAppMedia is an attachment.
type WhatsAppMedia struct {
	ID       string `json:"id,omitempty"`
	URL      string `json:"url,omitempty"`
	MIMEType string `json:"mime_type,omitempty"`
}

// WhatsAppReply is the answer to an interactive message.
type WhatsAppReply struct {
	Type   string          `json:"type"`
	Button *WhatsAppChoice `json:"button,omitempty"`
	List   *WhatsAppChoice `json:"list,omitempty"`
}

// WhatsAppChoice is a button or a row of a list.
type WhatsAppChoice struct {
	Slug string `json:"slug"`
	Text string `json:"text"`
}

// WhatsAppJoin is what events about joining a group have.
type WhatsAppJoin struct {
	Workspace
	GroupID          string              `json:"group_id"`
	WhatsAppNumberID string              `json:"whatsapp_number_id"`
	JoinRequest      WhatsAppJoinRequest `json:"join_request"`
}

// WhatsAppJoinRequest says who asked to join.
type WhatsAppJoinRequest struct {
	ID          string `json:"id"`
	BSUID       string `json:"bsuid"`
	PhoneNumber string `json:"phone_number"`
	Username    string `json:"username"`
}

// WhatsAppAccepted is the data of whatsapp.accepted.
type WhatsAppAccepted struct{ WhatsAppMessage }

// WhatsAppSent is the data of whatsapp.sent.
type WhatsAppSent struct{ WhatsAppMessage }

// WhatsAppDelivered is the data of whatsapp.delivered. A group message has one for each participant.
type WhatsAppDelivered struct {
	WhatsAppMessage
	Recipient *WhatsAppAddress `json:"recipient,omitempty"`
}

// WhatsAppRead is the data of whatsapp.read.
type WhatsAppRead struct {
	WhatsAppMessage
	Recipient *WhatsAppAddress `json:"recipient,omitempty"`
}

// WhatsAppFailed is the data of whatsapp.failed.
type WhatsAppFailed struct {
	WhatsAppMessage
	Error *Error `json:"error"`
}

// WhatsAppRejected is the data of whatsapp.rejected.
type WhatsAppRejected struct {
	WhatsAppMessage
	Error *Error `json:"error"`
}

// WhatsAppReceived is the data of whatsapp.received. One kind of content is set.
type WhatsAppReceived struct {
	WhatsAppMessage
	Text             *WhatsAppText   `json:"text,omitempty"`
	Image            *WhatsAppMedia  `json:"image,omitempty"`
	Video            *WhatsAppMedia  `json:"video,omitempty"`
	Audio            *WhatsAppMedia  `json:"audio,omitempty"`
	Sticker          *WhatsAppMedia  `json:"sticker,omitempty"`
	Document         *WhatsAppMedia  `json:"document,omitempty"`
	InteractiveReply *WhatsAppReply  `json:"interactive_reply,omitempty"`
	Location         json.RawMessage `json:"location,omitempty"`
	ContactCards     json.RawMessage `json:"contact_cards,omitempty"`
	Unsupported      json.RawMessage `json:"unsupported,omitempty"`
}

// WhatsAppReacted is the data of whatsapp.reacted. An empty Emoji removes the reaction.
type WhatsAppReacted struct {
	Workspace
	WhatsAppID string          `json:"whatsapp_id"`
	Emoji      string          `json:"emoji"`
	From       WhatsAppAddress `json:"from"`
	To         WhatsAppAddress `json:"to"`
}

// WhatsAppGroupJoinRequestCreated is the data of whatsapp.group.join_request_created.
type WhatsAppGroupJoinRequestCreated struct{ WhatsAppJoin }

// WhatsAppGroupJoinRequestRevoked is the data of whatsapp.group.join_request_revoked.
type WhatsAppGroupJoinRequestRevoked struct{ WhatsAppJoin }
