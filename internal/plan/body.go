package plan

import (
	"encoding/json"
	"unicode/utf8"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
)

// Body carries bytes through Temporal as a payload of their own, untouched by
// the data converter. JSON is labelled as such, so the Temporal UI shows it.
func Body(data []byte) converter.RawValue {
	if utf8.Valid(data) && json.Valid(data) {
		return payload(converter.MetadataEncodingJSON, data)
	}
	return payload(converter.MetadataEncodingBinary, data)
}

// BodyInHistory stands for a body that is too large to copy into each
// activity's input. The activity reads it from the workflow's first event.
func BodyInHistory() converter.RawValue {
	return payload(converter.MetadataEncodingNil, nil)
}

// IsInHistory recognises [BodyInHistory].
func IsInHistory(body converter.RawValue) bool {
	return string(body.Payload().GetMetadata()[converter.MetadataEncoding]) == converter.MetadataEncodingNil
}

func payload(encoding string, data []byte) converter.RawValue {
	return converter.NewRawValue(&commonpb.Payload{
		Metadata: map[string][]byte{converter.MetadataEncoding: []byte(encoding)},
		Data:     data,
	})
}
