package protobuf

import (
	"path"
	"strings"
)

// builtIn declares files that serializers import without registering them,
// beside those of google/protobuf, which the compiler has.
func builtIn(name string) (source string, ok bool) {
	var body string
	switch name {
	case "confluent/meta.proto":
		body = `import "google/protobuf/descriptor.proto";
			message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
			extend google.protobuf.FileOptions { Meta file_meta = 1088; }
			extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
			extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
			extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
			extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`
	case "confluent/type/decimal.proto":
		body = `message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`
	case "google/type/date.proto":
		body = `message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`
	case "google/type/timeofday.proto":
		body = `message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`
	case "google/type/money.proto":
		body = `message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }`
	case "google/type/latlng.proto":
		body = `message LatLng { double latitude = 1; double longitude = 2; }`
	case "google/type/decimal.proto":
		body = `message Decimal { string value = 1; }`
	default:
		return "", false
	}
	return `syntax = "proto3"; package ` + strings.ReplaceAll(path.Dir(name), "/", ".") + "; " + body, true
}
