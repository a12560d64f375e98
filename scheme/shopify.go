package scheme

import (
	"crypto/sha256"
	"time"
)

// Shopify signs the body alone.
var shopifyKind = Kind{
	RetriesFor: 4 * time.Hour, ExampleType: "orders/paid",
	New: func(opts Options) (Scheme, error) {
		keys, err := newKeyring(opts.Secrets, asText)
		return &mac{
			keys: keys, hash: sha256.New, encoding: inBase64, signs: "{body}", signature: "header:X-Shopify-Hmac-Sha256",
			id: opts.unsignedID("header:X-Shopify-Webhook-Id"), kind: "header:X-Shopify-Topic", time: "header:X-Shopify-Triggered-At",
			sample: `{"id":1001,"name":"#$resource","email":"customer@example.com","updated_at":"$time"}`,
		}, err
	},
}
